"""The lab's apiserver, filled with running pods that no kubelet has to run."""

import base64
import copy
import json
import ssl
import threading
import time
import uuid
from contextlib import contextmanager

import urllib3

from tests.lab.servers import free_port, serving

_NAMESPACES = 20
_AT_ONCE = 50
_STATUS = {
    "phase": "Running",
    "podIP": "10.0.0.1",
    "conditions": [{"type": name, "status": "True"} for name in ("Initialized", "Ready", "ContainersReady")],
    "containerStatuses": [
        {
            "name": "app",
            "ready": True,
            "restartCount": 0,
            "image": "shop/app:1",
            "imageID": "",
            "state": {"running": {}},
        }
    ],
}


def name_of(number):
    return f"pod-{number:05}-6d4cf56db6"


def namespace_of(number):
    return f"team-{number % _NAMESPACES:02}"


class Farm:
    def __init__(self, folder, port):
        self.kubeconfig, self.count, self.port = folder / "kubeconfig", 0, port
        tls = ssl.create_default_context(cafile=folder / "ca.crt")
        tls.load_cert_chain(folder / "admin.crt", folder / "admin.key")
        self._pool = urllib3.PoolManager(ssl_context=tls, maxsize=8)
        for number in range(_NAMESPACES):
            self.ask("POST", "namespaces", {"metadata": {"name": namespace_of(number)}})
        self.make_models()

    def make_models(self):
        container = {
            "name": "app",
            "image": "shop/app:1",
            "env": [{"name": f"V{n}", "value": "x" * 20} for n in range(5)],
        }
        container["resources"] = {"requests": {"cpu": "10m", "memory": "32Mi"}}
        about = {"name": "model", "labels": {"app": "shop", "tier": "web"}}
        self.ask(
            "POST",
            "namespaces/default/pods",
            {"metadata": about, "spec": {"nodeName": "node", "containers": [container]}},
        )
        self._model = self.ask("PATCH", "namespaces/default/pods/model/status", {"status": _STATUS})
        self._model["metadata"]["creationTimestamp"] = time.strftime(
            "%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 86400)
        )
        del self._model["metadata"]["resourceVersion"]
        self.ask("DELETE", "namespaces/default/pods/model?gracePeriodSeconds=0", None)

    def ask(self, method, path, body):
        headers = {
            "Content-Type": "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        }
        url = f"https://127.0.0.1:{self.port}{'' if path.startswith('/') else '/api/v1/'}{path}"
        answer = self._pool.request(method, url, body=body and json.dumps(body), headers=headers)
        assert answer.status < 300, answer.data
        return answer.json()

    def namespace_of(self, number):
        return namespace_of(number)

    def objects_for(self, number):
        """Each after its key in etcd."""
        pod = copy.deepcopy(self._model)
        pod["metadata"] |= {"name": name_of(number), "namespace": namespace_of(number), "uid": str(uuid.uuid4())}
        yield f"pods/{namespace_of(number)}/{name_of(number)}", json.dumps(pod)

    def grow_to(self, count):
        """Copies of what the apiserver made, put straight into etcd: through the API they would take minutes."""

        def put(key, value):
            pair = {"key": f"/registry/{key}", "value": value}
            return {"requestPut": {name: base64.b64encode(text.encode()).decode() for name, text in pair.items()}}

        for first in range(self.count, count, _AT_ONCE):
            numbers = range(first, min(count, first + _AT_ONCE))
            puts = [put(*each) for number in numbers for each in self.objects_for(number)]
            assert (
                urllib3.request(
                    "POST", f"http://127.0.0.1:{self.port + 1}/v3/kv/txn", json={"success": puts}, timeout=60
                ).status
                == 200
            )
        self.count = count
        last = f"pods?resourceVersion=0&fieldSelector=metadata.name={name_of(count - 1)}"
        while not self.ask("GET", last, None)["items"]:  # the apiserver's cache is catching up
            time.sleep(0.5)

    def set_status(self, number, status):
        self.ask("PATCH", f"namespaces/{self.namespace_of(number)}/pods/{name_of(number)}/status", {"status": status})

    def set_restarts(self, number, restarts):
        self.set_status(number, {"containerStatuses": [_STATUS["containerStatuses"][0] | {"restartCount": restarts}]})

    @contextmanager
    def churning(self, rate, writers=4):
        """Yields the list of changes made, by which to tell the rate that was reached."""
        stopping, made = threading.Event(), []

        def write(offset):
            began, step = time.monotonic(), offset
            while not stopping.wait(max(0, began + step / rate - time.monotonic())):
                self.set_restarts(step * 7919 % self.count, 1 + int(began + step) % 900)
                made.append(step := step + writers)

        threads = [threading.Thread(target=write, args=[offset]) for offset in range(writers)]
        for thread in threads:
            thread.start()
        try:
            yield made
        finally:
            stopping.set()
            for thread in threads:
                thread.join()


@contextmanager
def farm(kind=Farm):
    port, options = free_port(), {"API_ONLY": "1", "APISERVER_ARGS": "--disable-admission-plugins=ServiceAccount"}
    with serving("apiserver.sh", after=[port], **options) as folder:
        yield kind(folder, port)
