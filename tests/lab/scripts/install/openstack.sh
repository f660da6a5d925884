debian mariadb-server-core mariadb-client-core rabbitmq-server python3-venv curl
if [ ! -x "$LAB_HOME/openstack/bin/heat-engine" ]; then
  python3 -m venv "$LAB_HOME/openstack"
  "$LAB_HOME/openstack/bin/pip" install -q uv
  "$LAB_HOME/openstack/bin/uv" pip install -q --compile-bytecode -p "$LAB_HOME/openstack" -r "$here/openstack/versions.txt"
fi
