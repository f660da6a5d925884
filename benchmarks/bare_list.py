"""The least that a service must do before it can show pods: `python benchmarks/bare_list.py KUBECONFIG PORT`.

It imports the gate and the pods' view, but no tool and no other domain. Then it reads the apiserver's table, and throws
it away. After that it echoes its input, which shows the least time that a step in tmux can take.
"""

import ssl
import sys
from pathlib import Path

from cockpit.util.memory import exempt_from_gc

with exempt_from_gc():
    import urllib3

    import cockpit.domains.kubernetes.views.resources
    import cockpit.gate.gate
    import cockpit.service.session  # noqa: F401

folder, port = Path(sys.argv[1]).parent, sys.argv[2]
tls = ssl.create_default_context(cafile=folder / "ca.crt")
tls.load_cert_chain(folder / "admin.crt", folder / "admin.key")
headers = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io", "Accept-Encoding": "gzip"}
url = f"https://127.0.0.1:{port}/api/v1/pods?resourceVersion=0"
answer = urllib3.PoolManager(ssl_context=tls).request("GET", url, headers=headers, decode_content=False)
print("listed with status", answer.status, flush=True)
for line in sys.stdin:
    print("echoed", line.strip(), flush=True)
