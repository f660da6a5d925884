#!/bin/bash
# A bastion with real systemd, journald and sshd, and a network and accounts of its own. The machine's files are
# read-only there. Cockpit is installed as /usr/local/bin/cockpit, from a Python, its packages and a checkout.
#   bastion.sh start DIR PYTHON_PREFIX SITE_PACKAGES CHECKOUT | bastion.sh stop DIR
set -euo pipefail
here=$(dirname "$(realpath "$0")")
D=$(realpath -m "$2")
case $1 in
stop) "$here/box.sh" stop "$D" ;;
start)
  NET=1 INIT= "$here/box.sh" start "$D" "$here/bastion.sh" _boot "$D" "${@:3}"
  while ((SECONDS < 60)); do
    "$here/box.sh" enter "$D" sh -c '[ "$(cat /proc/1/comm)" = systemd ] && ssh-keyscan 127.0.0.1' 2>/dev/null | grep -q . && exit
    sleep 0.2
  done
  tail "$D/box.log" "$D/console" >&2
  exit 1 ;;
_boot)
  hostname bastion
  mkdir -p /run/{upper,work,dev/pts,dev/shm,sshd}
  mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work overlay /etc
  # They may lie where only root can go, or in /tmp, which the unit hides.
  mkdir -p /run/cockpit-program/{python,packages,checkout}
  mount -o bind,ro "$3" /run/cockpit-program/python
  mount -o bind,ro "$4" /run/cockpit-program/packages
  mount -o bind,ro "$5" /run/cockpit-program/checkout
  for node in null zero random urandom tty; do cp -a /dev/$node /run/dev/; done
  : >"$D/console"
  touch /run/dev/console
  ln -s pts/ptmx /run/dev/ptmx
  ln -s /proc/self/fd /run/dev/fd
  mount --rbind /run/dev /dev
  mount --bind "$D/console" /dev/console
  mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
  for folder in /etc/systemd/system /etc/ssh /root /home /usr/local/bin; do mount -t tmpfs -o mode=755 tmpfs $folder; done
  for folder in /tmp /var/tmp; do mount -t tmpfs tmpfs $folder; done
  cat >/usr/local/bin/cockpit <<'PROGRAM'
#!/bin/sh
at=/run/cockpit-program
export PYTHONPATH=$at/checkout:$at/packages LD_LIBRARY_PATH=$at/python/lib
exec $at/python/bin/python3 -P -m cockpit "$@"
PROGRAM
  chmod 755 /usr/local/bin/cockpit
  systemd-id128 new >/etc/machine-id
  ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
  printf 'ListenAddress 127.0.0.1\nAuthenticationMethods publickey\nUsePAM no\nPidFile none\n' >/etc/ssh/sshd_config
  printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n' >/etc/systemd/journald.conf
  cd /etc/systemd/system
  cp /lib/systemd/system/systemd-journald{,-dev-log}.socket .
  for target in sysinit basic sockets; do echo '[Unit]' >$target.target; done
  cat >systemd-journald.service <<'UNIT'
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket systemd-journald-dev-log.socket
After=systemd-journald.socket systemd-journald-dev-log.socket
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald
StandardOutput=null
Sockets=systemd-journald.socket systemd-journald-dev-log.socket
UNIT
  printf '[Unit]\nAfter=systemd-journald.service\n[Service]\nExecStart=/usr/sbin/sshd -D\n' >ssh.service
  printf '[Unit]\nWants=systemd-journald.service ssh.service\n' >multi-user.target
  cd /
  mount -o bind,ro /proc/sys /proc/sys
  mount -o remount,bind,ro /sys
  mount -o remount,bind,ro /
  exec setpriv --bounding-set -sys_boot,-sys_time,-sys_module,-net_admin,-audit_control,-audit_read \
    env container=lab SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/nonexistent \
    /lib/systemd/systemd --system --unit=multi-user.target ;;
esac
