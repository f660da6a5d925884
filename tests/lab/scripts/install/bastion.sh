debian systemd openssh-server openssh-client passwd util-linux tmux catatonit busybox-static
