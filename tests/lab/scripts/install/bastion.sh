debian systemd rsyslog openssh-server openssh-client passwd util-linux tmux catatonit busybox-static
