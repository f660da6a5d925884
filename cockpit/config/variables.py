"""The environment variables that say where a user's own commands would connect."""

import os

_PATHS = (
    *("KUBECONFIG", "DOCKER_CONFIG", "DOCKER_CERT_PATH"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("AZURE_CONFIG_DIR", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"),
    *("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"),
)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
CLOUD_ACCOUNTS = (
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("AZURE_CONFIG_DIR", "AZURE_SUBSCRIPTION_ID", "AZURE_TENANT_ID", "AZURE_CLIENT_ID"),
    *("CLOUDSDK_CONFIG", "CLOUDSDK_ACTIVE_CONFIG_NAME", "CLOUDSDK_CORE_PROJECT", "GOOGLE_CLOUD_PROJECT"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "OS_CLOUD", "OS_REGION_NAME"),
)
CLOUD_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET")
FOLLOWED = frozenset(
    {
        *_PATHS,
        *_PROXIES,
        *(name.lower() for name in _PROXIES),
        *CLOUD_ACCOUNTS,
        *CLOUD_SECRETS,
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
