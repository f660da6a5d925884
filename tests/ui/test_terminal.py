"""The real program in a real terminal."""

import os
import pty
import subprocess

import psutil
import pytest

from tests.support.command import PROGRAM, is_gone
from tests.support.waiting import block_until


def screen_process(tmux):
    return psutil.Process(int(tmux.ask("#{pane_pid}"))).children()[0]


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", 'trap "" HUP; exec "$@"', "-"]], ids=["hangup", "no-signal"])
def test_losing_the_terminal_mid_dialog_leaves_the_call_waiting(cockpit, tmux, victim, wrapper):
    argv = [*wrapper, PROGRAM, "--view", "processes"]
    tmux.open(argv, cockpit.environment())
    tmux.shows("Processes (")
    record = cockpit.json("call", "linux_process_kill", f"pid={victim.pid}", "--agent", "helper", "--wait", 0)
    tmux.shows("1 waiting")
    tmux.keys("w", "a")
    tmux.shows("to run it")
    tmux.keys(record["confirm"])
    screen = screen_process(tmux)
    tmux.hang_up()
    block_until(lambda: is_gone(screen.pid))

    tmux.open(argv, cockpit.environment())
    tmux.shows("1 waiting")
    tmux.keys("w")
    tmux.shows("linux_process_kill", str(victim.pid))
    assert (cockpit.waiting()["id"], victim.poll()) == (record["id"], None)
    tmux.keys(":q", "Enter")
    tmux.shows("exit status 0")


def test_the_screen_outlives_a_killed_service_and_respects_a_stopped_one(cockpit, tmux):
    tmux.open([PROGRAM, "--view", "top"], cockpit.environment(NO_COLOR="1", LANG="C"))
    tmux.shows("Processes (")
    cockpit.kill_service()
    block_until(lambda: cockpit.json("status")["clients"])
    tmux.shows("0 waiting")
    cockpit("stop")
    tmux.shows("The service was stopped")
    assert cockpit("status").returncode == 1
    tmux.keys("C-r")
    tmux.shows("0 waiting")


def take_the_drill(tmux):
    tmux.shows("is filling the disk")
    tmux.keys("Home")  # this machine may have problems of its own, which loaded first
    tmux.shows("Cause    exporter.conf has retry_delay = 0", "Changed ", "f: put back retry_delay = 30")
    tmux.keys("f")
    tmux.shows("+retry_delay = 30", "to run it")
    tmux.keys("y")
    tmux.shows("Drill 2/5", "The problem has gone")
    tmux.keys("U")
    tmux.shows("+retry_delay = 0", "to run it")
    tmux.keys("y")
    tmux.shows("Drill 3/5")
    tmux.keys(":")
    tmux.shows("Go to, or run")
    tmux.keys("proc")
    tmux.shows("› processes")
    tmux.keys("Enter")
    tmux.shows("Drill 4/5: The agent asks to kill", "1 waiting")
    tmux.keys("w", "a")
    tmux.shows("Type exporter to run it", "exporter.log")
    tmux.keys("exporter", "Enter")
    tmux.shows("Drill 5/5: A plan", "request_subplan", "1 waiting")
    tmux.keys("w", "a")
    tmux.shows("Type exporter.log to allow step 2")
    tmux.keys("Tab", "C-k")
    tmux.shows("Type exporter.conf to run the rest")
    tmux.keys("exporter.conf", "Enter")
    tmux.shows("Drill over. 1 of 2 steps ran.")


@pytest.mark.parametrize("ending", ["finish", "hang up"])
def test_the_drill_runs_on_real_things_and_cleans_up(tmux, files, ending):
    def running():
        found = [it for it in psutil.process_iter(["cmdline"]) if str(files) in " ".join(it.info["cmdline"] or ())]
        return found if len(found) == 4 else None  # the service, the culprit, the agent and its MCP server

    tmux.open([PROGRAM, "demo"], os.environ | {"TMPDIR": str(files), "COCKPIT_DEMO_PAUSE": "0"})
    tmux.shows("Drill 1/5", "1 agent")
    started = block_until(running)
    if ending == "finish":
        take_the_drill(tmux)
        (app,) = files.glob("*/app")
        assert (app / "exporter.conf").read_text() == "retry_delay = 30\n" and (app / "exporter.log").stat().st_size
        tmux.keys("F4")
        tmux.shows("refused", "linux_directory_size")
        tmux.keys("C-c")
        tmux.shows("You fixed a fault", "exit status 0")
    else:
        tmux.hang_up()
    block_until(lambda: not os.listdir(files) and all(is_gone(each.pid) for each in started))


def test_a_drill_left_while_its_agent_starts_stays_gone(tmux, files):
    def running(*words):
        commands = {each: each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"])}
        return [each for each, argv in commands.items() if str(files) in " ".join(argv) and set(words) <= set(argv)]

    tmux.open([PROGRAM, "demo"], os.environ | {"TMPDIR": str(files)})
    [mcp_server] = block_until(lambda: running("mcp"))
    mcp_server.suspend()
    try:
        tmux.shows("Problems (")
        tmux.keys("C-c")
        tmux.shows("exit status 0")
    finally:
        mcp_server.resume()
    block_until(lambda: is_gone(mcp_server.pid))
    assert not os.listdir(files)
    block_until(lambda: not running())


def test_a_screen_that_cannot_draw_still_exits(cockpit):
    """Its output dies first, as it can an instant before a hangup is noticed."""
    (keyboard, terminal), (display, drawn_on) = pty.openpty(), pty.openpty()
    os.close(display)
    with subprocess.Popen(
        [PROGRAM], stdin=terminal, stdout=terminal, stderr=drawn_on, env=cockpit.environment()
    ) as screen:
        try:
            block_until(lambda: cockpit.json("status")["clients"])
            os.close(keyboard)
            block_until(lambda: screen.poll() is not None)
        finally:
            screen.kill()
            os.close(terminal)
            os.close(drawn_on)
    assert cockpit.json("status")["running"]


def test_an_open_dialog_learns_that_its_call_died_with_the_service(cockpit, tmux, victim):
    tmux.open([PROGRAM], cockpit.environment())
    cockpit("call", "linux_process_kill", f"pid={victim.pid}", "--wait", 0)
    tmux.shows("1 waiting")
    tmux.keys("w", "a")
    tmux.shows("to run it")
    cockpit.kill_service()
    tmux.shows("No longer waiting. It is expired")


def test_a_misspelt_view_is_a_usage_error(cockpit, tmux):
    tmux.open([PROGRAM, "--view", "procesess"], cockpit.environment())
    tmux.shows("There is no view 'procesess'. Did you mean 'processes'?", "exit status 2")


def test_lines_that_are_sent_alone_leave_what_a_whole_frame_would(cockpit, tmux):
    tmux.open([PROGRAM, "--view", "top"], cockpit.environment())
    tmux.shows("Processes (")
    tmux.keys("F2", "NPage", "j", "G", "k", "/", "logs", "Enter", "j")
    tmux.shows("/logs")
    tmux.resize(100, 30)
    tmux.keys("Escape")
    block_until(lambda: "/logs" not in tmux.text(), tmux.text)
    tmux.keys("G", "PPage", "g", "j")
    block_until(lambda: "›" in tmux.text().splitlines()[5], tmux.text)
    tmux.keys("j")
    block_until(lambda: "›" in tmux.text().splitlines()[6], tmux.text)
    in_steps = tmux.text().splitlines()[:15]
    tmux.keys("?")
    tmux.shows("─ Keys ─")
    tmux.keys("Escape")
    block_until(lambda: tmux.text().splitlines()[:15] == in_steps, lambda: "\n".join([*in_steps, tmux.text()]))
