"""Tab completion. click finds the words; its own scripts would split KEY=VALUE, and put a space after KEY=."""

import click
from click.shell_completion import ShellComplete, split_arg_string

# Each passes the line up to the cursor, and the terminal, without which a shared service would take us for an agent.
_SCRIPTS = {
    "bash": r"""
_cockpit() {
    local line=${COMP_LINE:0:COMP_POINT} word meaning
    local begun=${line##* }
    COMPREPLY=()
    while read -r word meaning; do
        COMPREPLY+=("${word#"${begun%"$2"}"}")
    done < <(cockpit completion bash --line "$line" </dev/tty 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == *= ]]; then compopt -o nospace; fi
}
complete -o default -F _cockpit cockpit
""",
    "zsh": r"""
#compdef cockpit
_cockpit() {
    local -a found
    found=(${(f)"$(cockpit completion zsh --line "${words[1,CURRENT-1]} $PREFIX" </dev/tty 2>/dev/null)"})
    found=("${(@)${(@)${(@)found//:/\\:}/$'\t'/:}%:}")
    if [[ ${found[1]%%:*} == *= ]]; then
        _describe -V argument found -S ''
    else
        _describe -V word found || _default
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _cockpit; else compdef _cockpit cockpit; fi
""",
    "fish": r"""
complete --command cockpit --condition 'not string match --quiet "*/*" -- (commandline -ct)' --no-files --keep-order \
    --arguments '(cockpit completion fish --line (commandline -cp | string collect) </dev/tty 2>/dev/null)'
""",
}


@click.command()
@click.argument("shell", type=click.Choice(list(_SCRIPTS)))
@click.option("--line", hidden=True)
@click.pass_context
def completion(context: click.Context, shell: str, line: str | None) -> None:
    """Print a shell's script for tab completion.

    \b
    bash, in ~/.bashrc:            eval "$(cockpit completion bash)"
    zsh, in ~/.zshrc:              eval "$(cockpit completion zsh)"
    fish, in its config.fish:      cockpit completion fish | source
    """
    if line is None:
        return print(_SCRIPTS[shell].strip())
    *words, begun = split_arg_string(f"{line}_")  # with the mark, a last word that is empty still counts
    completer = ShellComplete(context.find_root().command, {}, "cockpit", "")
    flag = begun[: begun.find("=") + 1] if begun.startswith("--") else ""  # which click leaves off
    for item in completer.get_completions(words[1:], begun.removesuffix("_")):
        if item.type == "plain":  # given nothing, each shell offers files
            print(flag + item.value, item.help or "", sep="\t")
    return None
