"""serve.py MODULE PORT [OPTIONS]: one OpenStack WSGI application on loopback."""

import importlib
import sys

import waitress

module, port = sys.argv[1:3]
del sys.argv[1:3]  # the application reads the rest as it is imported
waitress.serve(importlib.import_module(module).application, host="127.0.0.1", port=int(port), threads=8)
