import os

import pytest
import yaml

from tests.lab.kube.helpers import CRASHES_WHEN_BAD


@pytest.fixture
async def rig(start, shop):
    """Kept to the test's own namespace."""
    return await start(shop.config)


@pytest.fixture
async def admin(start, config, save):
    """Over the whole cluster, with the test's namespace as the context's own."""
    return await start(variables=save(config))


@pytest.fixture
def web(shop):
    shop.workload()


@pytest.fixture
def stalled(shop):
    """Three good pods, and a new revision whose one pod crashes."""
    shop.workload(
        replicas=3,
        script=CRASHES_WHEN_BAD,
        readinessProbe={"exec": {"command": ["test", "-e", "/up"]}, "periodSeconds": 1},
    )
    shop.kubectl("set", "env", "deployment/web", "MODE=bad")


@pytest.fixture
def config(shop):
    """The lab's kubeconfig, to change and then `save`."""
    document = yaml.safe_load(shop.kubeconfig.read_text())
    document["contexts"][0]["context"]["namespace"] = shop.name
    return document


@pytest.fixture
def save(tmp_path):
    def save_as(document, name="kubeconfig"):
        (tmp_path / name).write_text(yaml.safe_dump(document))
        return {"KUBECONFIG": str(tmp_path / name), "PATH": os.environ["PATH"]}

    return save_as
