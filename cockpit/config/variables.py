"""The environment variables that say where a user's own commands would connect."""

import os

_PATHS = ("KUBECONFIG", "DOCKER_CONFIG", "DOCKER_CERT_PATH")
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
CLOUD_ACCOUNTS = (
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AZURE_CONFIG_DIR", "OS_CLOUD"),
    *("CLOUDSDK_ACTIVE_CONFIG_NAME", "CLOUDSDK_CORE_PROJECT", "GOOGLE_CLOUD_PROJECT"),
)
FOLLOWED = frozenset(
    {
        *_PATHS,
        *_PROXIES,
        *(name.lower() for name in _PROXIES),
        *CLOUD_ACCOUNTS,
        *("PATH", "SSH_AUTH_SOCK", "XDG_RUNTIME_DIR"),
        *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "CONTAINER_HOST"),
    }
)


def followed_variables() -> dict[str, str]:
    """This process's values, with paths made absolute: the service works from another folder."""
    found = {name: value for name in FOLLOWED if (value := os.environ.get(name))}
    for name in found.keys() & _PATHS:
        paths = (os.path.abspath(os.path.expanduser(path)) for path in found[name].split(os.pathsep) if path)
        found[name] = os.pathsep.join(paths)
    return found
