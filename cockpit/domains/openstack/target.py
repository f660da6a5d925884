"""One region of a cloud in clouds.yaml."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from cockpit.config.model import Workspace
from cockpit.domains.openstack.client import clouds_yaml
from cockpit.domains.openstack.client.clouds_yaml import CloudEntry
from cockpit.domains.openstack.client.connection import OpenStackClient
from cockpit.framework.arguments import Args, described, invalid
from cockpit.framework.cloud.target import Cloud
from cockpit.framework.environment import Environment
from cockpit.framework.request_guard import RequestGuard
from cockpit.util.text import short_list


class OpenStackArgs(Args, frozen=True, kw_only=True):
    cloud: Annotated[str, described("Its name in clouds.yaml; OS_CLOUD if left out.", choices="cloud")] | None = None
    region: Annotated[str, described("One that clouds.yaml lists for it; the first if left out.")] | None = None


class OpenStack(Cloud[CloudEntry]):
    title = "openstack"
    grant = "openstack_clouds"
    arguments = ("cloud", "region")
    scope_keys = ("openstack_clouds",)
    has_ids = True

    def __init__(self, workspace: Workspace, environment: Environment, login: CloudEntry, region: str | None = None):
        super().__init__(workspace, environment, login)
        self.region = region or next(iter(login.regions), None)

    @cached_property
    def client(self) -> OpenStackClient:
        client = self.connect(OpenStackClient, self.region)
        client.region = self.region
        return client

    @classmethod
    def logins(cls, workspace: Workspace, environment: Environment, asked: str | None = None) -> Sequence[CloudEntry]:
        return clouds_yaml.find(environment)

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: OpenStackArgs) -> Self:
        entry = cls.choose(workspace, environment, args.cloud)
        if args.region and args.region not in entry.regions:
            raise invalid(
                f"Cloud {entry.name} has no region {args.region!r}. In {entry.files[0]} it has: "
                f"{short_list(list(entry.regions)) or 'none'}."
            )
        return cls(workspace, environment, entry, args.region)

    @classmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        return [
            cls(workspace, environment, entry, region)
            for entry in cls.in_scope(workspace, environment)
            for region in entry.regions or [None]
        ]

    @property
    def explicit_args(self) -> dict[str, str]:
        return {"cloud": self.login.name} | ({"region": self.region} if self.region else {})

    @property
    def account_name(self) -> str:
        return self.login.project

    @property
    def details(self) -> dict[str, str]:
        return {"endpoint": self.login.url, "account": self.login.user, "account_name": self.account_name}

    def _official_client(self, sdk: Any, guard: RequestGuard) -> Any:
        return self.client.official(guard)

    def _command(self, words: Sequence[str]) -> list[str]:
        region = ["--os-region-name", str(self.region)] if len(self.login.regions) > 1 else []
        return ["openstack", "--os-cloud", self.login.name, *region, *words]

    async def whereabouts(self, owner: str | None = None) -> dict[str, str]:
        """Return a preview's account facts.

        `owner` is the object's project, which may be another for an administrator.
        """
        access = await self.client.run(lambda c: c.session.auth.get_access(c.session))
        account = f"project {access.project_name} of cloud {self.login.name}, as {access.username}"
        foreign = {"Belongs to": f"another project, {owner}"} if owner and owner != access.project_id else {}
        return {"Account": account} | foreign | ({"Region": self.region} if self.region else {})

    async def probe(self) -> str:
        await self.client.run(lambda connection: connection.compute.get_limits())
        return (await self.whereabouts())["Account"]
