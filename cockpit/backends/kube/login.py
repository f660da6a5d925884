"""Turning a kube context into an authenticated connection pool. Importing this imports the SDK."""

import base64
import json
import subprocess
import time
from typing import Any

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config.kube_config import KubeConfigLoader

from cockpit.backends.environment import Environment
from cockpit.backends.kube.kubeconfig import Json, KubeContext
from cockpit.errors import CockpitError
from cockpit.text import epoch

_PLUGIN_SECONDS = 15
_TOKEN_FILE_SECONDS = 60  # a projected token is replaced on disk


class Login:
    def __init__(self, context: KubeContext, environment: Environment) -> None:
        self.context = context
        self.expires = time.time() + _TOKEN_FILE_SECONDS if "tokenFile" in context.user else float("inf")
        try:
            user = self._with_plugin_credentials(context.user, environment)
            self._configuration = _configuration(context, user, environment)
            self.pool: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
            token = self.headers().get("Authorization", "")
        except Exception as error:
            raise CockpitError(
                "unauthorized",
                f"Cannot log in to context {context.name}: {error}. "
                "Make `kubectl get namespaces` work in a terminal, then try again.",
            ) from None
        environment.backends.redactor.learn([token.partition(" ")[2]])

    def headers(self) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"Accept-Encoding": "gzip", "User-Agent": "cockpit"})
        for setting in self._configuration.auth_settings().values():
            headers["Authorization"] = setting["value"]
        # The library ignores impersonation, which would act with more rights than kubectl does.
        user = self.context.user
        for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
            if key in user:
                headers[header] = user[key]
        for group in user.get("as-groups", ()):
            headers.add("Impersonate-Group", group)
        return headers

    def _with_plugin_credentials(self, user: Json, environment: Environment) -> Json:
        if "exec" not in user or "token" in user:
            return user
        status = _run_plugin(user["exec"], self.context.cluster, environment)
        if stamp := status.get("expirationTimestamp"):
            self.expires = epoch(stamp)
        user = {key: value for key, value in user.items() if key != "exec"}
        if token := status.get("token"):
            return user | {"token": token}
        return user | {
            "client-certificate-data": base64.b64encode(status["clientCertificateData"].encode()).decode(),
            "client-key-data": base64.b64encode(status["clientKeyData"].encode()).decode(),
        }


def _run_plugin(plugin: Json, cluster: Json, environment: Environment) -> Json:
    """The library would give it no deadline, hide its failure, and go on anonymously."""
    spec: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions", ())}
        spec["cluster"] = cluster | {"config": extensions.get("client.authentication.k8s.io/exec")}
    request = json.dumps({"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec})
    own = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    done = subprocess.run(
        [plugin["command"], *(plugin.get("args") or ())],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_PLUGIN_SECONDS,
        env=environment.for_programs() | own | {"KUBERNETES_EXEC_INFO": request},
    )
    if done.returncode:
        raise ValueError(f"{plugin['command']} says: {done.stderr.decode(errors='replace').strip()[-1000:]}")
    return dict(json.loads(done.stdout)["status"])


def _configuration(context: KubeContext, user: Json, environment: Environment) -> Any:
    if not context.server:
        raise ValueError("its cluster has no server in the kubeconfig")
    if (user.get("auth-provider") or {}).get("name", "oidc") != "oidc":
        # The library's Google provider would ask the metadata address. kubectl has dropped these too.
        raise ValueError("its auth-provider is no longer supported; use the provider's exec plugin")
    configuration = Configuration()
    configuration.proxy, configuration.no_proxy = environment.proxy_for(context.server), None
    configuration.connection_pool_maxsize = 16
    document = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": context.cluster}],
        "users": [{"name": "it", "user": user or {"name": "anonymous"}}],
    }
    KubeConfigLoader(document, active_context="it").load_and_set(configuration)
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return configuration
