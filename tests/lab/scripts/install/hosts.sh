debian systemd dbus sudo git libvirt-clients strace lsof iputils-ping traceroute bind9-dnsutils sysstat nftables xz-utils
forge iac tofu terraform opentofu
