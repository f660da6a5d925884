"""An Azure subscription."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from cockpit.config.model import Workspace
from cockpit.domains.azure.client import subscriptions
from cockpit.domains.azure.client.lists import GROUPS_VERSION
from cockpit.domains.azure.client.session import AzureClient
from cockpit.domains.azure.client.subscriptions import Subscription
from cockpit.framework.arguments import Args, described, invalid
from cockpit.framework.cloud.config import CloudKeys
from cockpit.framework.cloud.target import Cloud
from cockpit.framework.environment import Environment
from cockpit.framework.request_guard import RequestGuard

SubscriptionName = Annotated[str, described("Its id or name; the current one if left out.", choices="subscription")]
ResourceGroup = Annotated[
    str,
    described(
        "The resource group.",
        choices="resource-groups",
        pattern=r"^[^\s/\\?#%&:$]*[^\s/\\?#%&:$.]$",
        max_length=90,
        expects="a name of letters, digits and . _ - ( )",
    ),
]


class AzureArgs(Args, frozen=True, kw_only=True):
    subscription: SubscriptionName | None = None

    def implied_subscription(self) -> str | None:
        """The subscription that another argument names, such as a resource id."""
        return None


class Azure(Cloud[Subscription]):
    title = "azure"
    grant = "azure_subscriptions"
    arguments = ("subscription",)
    scope_keys = ("azure_subscriptions",)

    @classmethod
    def logins(cls, workspace: Workspace, environment: Environment, asked: str | None = None) -> Sequence[Subscription]:
        named = cls.spelled_out(workspace, asked)
        return subscriptions.find(environment, named, instance_credentials=CloudKeys.of(workspace).instance_credentials)

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: AzureArgs) -> Self:
        implied = args.implied_subscription()
        login = cls.choose(workspace, environment, implied or args.subscription)
        if implied and args.subscription and args.subscription not in login.spellings:
            raise invalid(
                f"That resource is in subscription {implied}, not in {args.subscription}. Leave subscription out."
            )
        return cls(workspace, environment, login)

    @cached_property
    def client(self) -> AzureClient:
        return self.connect(AzureClient)

    @property
    def account_name(self) -> str:
        return self.login.alias

    @property
    def details(self) -> dict[str, str]:
        return {"endpoint": self.client.url, "account": self.login.user, "account_name": self.account_name}

    def _official_client(self, sdk: Any, guard: RequestGuard) -> Any:
        return self.client.official(guard)

    def _command(self, words: Sequence[str]) -> list[str]:
        return ["az", *words, "--subscription", self.login.name]

    async def probe(self) -> str:
        await self.client.get(f"/subscriptions/{self.login.name}/resourcegroups", GROUPS_VERSION, **{"$top": "1"})
        return f"{self.account} as {self.login.user or 'this machine'}"
