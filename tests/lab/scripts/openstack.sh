#!/bin/bash
# openstack.sh start DIR PORT | stop DIR : keystone, glance, placement, neutron, nova, cinder and heat over upstream's
# fake drivers, on loopback ports PORT to PORT+10. Writes DIR/clouds.yaml, whose cloud is "lab".
set -euo pipefail
here=$(dirname "$(realpath "$0")")
. "$here/env.sh"
dir=$(realpath -m "$2")

if [ "$1" = stop ]; then
  for file in "$dir"/pids/*; do
    [ ! -f "$file" ] || { kill -9 -- "-$(cat "$file")" 2>/dev/null || true; rm "$file"; }
  done
  exit
fi

port=$3
for name in keystone glance placement neutron nova cinder heat database rabbit epmd erlang; do
  export "$name=$((port++))"
done
venv=$LAB_HOME/openstack etc=$dir/etc url=http://127.0.0.1
mkdir -p "$dir"/{etc,images,logs,pids,rabbit,state/instances}
export PYTHONPATH=$here/../../support/loopback_only PYTHONWARNINGS=ignore PATH=$venv/bin:$PATH HOME=$dir
export OS_{KEYSTONE,GLANCE,NOVA,PLACEMENT,NEUTRON}_CONFIG_DIR=$etc OS_NEUTRON_CONFIG_FILES=neutron.conf
cd "$dir"

daemon() { # NAME COMMAND...
  setsid "${@:2}" >"$dir/logs/$1.log" 2>&1 </dev/null &
  echo $! >"$dir/pids/$1"
  disown
}

await() { # NAME PROBE...
  local deadline=$((SECONDS + 400))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)) || ! kill -0 "$(cat "$dir/pids/$1")" 2>/dev/null; then
      echo "$1 did not come up:"
      tail -n 8 "$dir/logs/$1.log"
      return 1
    fi
    sleep 0.3
  done
}

manage() { # SERVICE WORDS...
  "${1%-api}-manage" --config-file "$etc/$1.conf" "${@:2}" >"$dir/logs/$1-manage.log" 2>&1 ||
    { tail -n 4 "$dir/logs/$1-manage.log"; return 1; }
}

. "$here/openstack/configure.sh"
. "$here/openstack/stores.sh"
. "$here/openstack/services.sh"
