debian zsh fish util-linux git pipx
