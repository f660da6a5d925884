"""The screen and k9s, in turn, on one apiserver: `python -m benchmarks.versus_k9s [pods|problems] [PODS...]`."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml

from benchmarks.pod_farm import farm
from benchmarks.workload_farm import REPLICAS, WorkloadFarm, app_of
from tests.lab.servers import LAB_HOME
from tests.support.command import PROGRAM
from tests.support.tmux import Tmux

STARTS = 7  # the apiserver is slow with about one long list in four
CHANGES = 9
WINDOW_SECONDS = 15
PATIENCE_SECONDS = 150
SWITCHES = {
    f"{what}, {when}": aim
    for what in ("view", "namespace", "context")
    for when, aim in (("first", 0.5), ("again", 0.1))
}
AIMS = {
    100: {"cold all": 1.0, "churn CPU": 1.0} | SWITCHES,
    10_000: {"cold first": 0.1, "cold all": 0.2, "warm all": 0.07, "MiB": 0.1, "idle CPU": 0.01} | SWITCHES,
}
PROBLEM_AIMS = {"cold first": 0.5, "cold all": 0.5, "MiB": 0.2}
CONTEXTS = ("second", "third", "fourth")
CONFIG = '[workspaces.farm]\nkube_contexts = ["*"]\ndomains = ["k8s"]\n'
BROKEN = 5
_marks = itertools.count(7001)


class Contender:
    first = r"pod-\d{5}"

    def __init__(self, folder, pods):
        self.tmux, self.pods = Tmux(folder), pods
        contexts = yaml.safe_load(pods.kubeconfig.read_text())
        [lab] = contexts["contexts"]
        elsewhere = lab["context"] | {"namespace": pods.namespace_of(0)}
        contexts["contexts"] += [{"name": name, "context": elsewhere} for name in CONTEXTS]
        (folder / "kubeconfig").write_text(json.dumps(contexts))
        self.variables = os.environ | {
            "KUBECONFIG": str(folder / "kubeconfig"),
            "HOME": str(folder),
            "COCKPIT_HOME": str(folder),
        }

    def seconds_until(self, pattern, began, pause=0.02):
        while not re.search(pattern, self.tmux.text()):
            if time.perf_counter() - began > PATIENCE_SECONDS:
                raise TimeoutError(f"{pattern} did not show:\n{self.tmux.text()}")
            time.sleep(pause)
        return time.perf_counter() - began

    def start(self):
        """Seconds to the first rows, and to all."""
        self.tmux.hang_up()
        began = time.perf_counter()
        self.tmux.open(self.argv, self.variables, (160, 40))
        return self.seconds_until(self.first, began), self.seconds_until(self.whole, began)

    def processes(self):
        return psutil.Process(int(self.tmux.ask("#{pane_pid}"))).children(recursive=True)

    def cpu_share(self, seconds=WINDOW_SECONDS):
        processes, began = self.processes(), time.perf_counter()
        before = sum(sum(each.cpu_times()[:2]) for each in processes)
        time.sleep(seconds)
        return (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / (time.perf_counter() - began)

    def change_seconds(self):
        time.sleep(0.37)  # out of step with either's own clock
        self.pods.set_restarts(0, mark := next(_marks))
        return self.seconds_until(rf"\b{mark}\b", time.perf_counter(), pause=0.005)

    def cold_starts(self):
        first, whole = zip(*(self.start() for _ in range(STARTS)), strict=True)
        return {"cold first": statistics.median(first), "cold all": statistics.median(whole)}

    def go(self, command, sign):
        """Seconds from Enter to the whole list."""
        time.sleep(0.5)
        self.tmux.keys(":")
        time.sleep(0.5)
        self.tmux.keys("-l", command)
        time.sleep(1)
        began = time.perf_counter()
        self.tmux.keys("Enter")
        return self.seconds_until(sign, began, pause=0.002)

    def switches(self):
        """Three of each kind are visited in turn, twice."""
        apps, spaces = self.pods.count // REPLICAS, [self.pods.namespace_of(n * REPLICAS) for n in range(3)]
        in_each = sum(self.pods.namespace_of(number) == spaces[0] for number in range(self.pods.count))
        kinds = {"deploy": "deployments", "rs": "replica ?sets", "svc": "services"}
        stops = {  # `listed` allows for one more, since the apiserver has a Service of its own
            "view": [(f"{short} all", self.listed(kind, "all", apps)) for short, kind in kinds.items()],
            "namespace": [(f"pods {name}", self.listed("pods", name, in_each)) for name in spaces],
            "context": [
                (self.to_context(name, spaces[0]), self.listed("pods", spaces[0], in_each, name)) for name in CONTEXTS
            ],
        }
        return {
            f"{what}, {when}": statistics.median(self.go(*each) for each in its)
            for what, its in stops.items()
            for when in ("first", "again")
        }

    def steady(self):
        time.sleep(3)
        figures = {
            "idle CPU": self.cpu_share(),
            "MiB": sum(each.memory_info().rss for each in self.processes()) / 2**20,
        }
        figures["change"] = statistics.median(self.change_seconds() for _ in range(CHANGES))
        with self.pods.churning(100) as made:
            return figures | {"churn CPU": self.cpu_share(), "changes/s": len(made) / WINDOW_SECONDS}


class K9s(Contender):
    argv = (LAB_HOME / "k8s/bin/k9s", "-A", "-c", "pods", "--splashless")

    def listed(self, kind, namespace, count, context="lab"):
        return rf"(?si)Context: {context}\b.* {kind}\({namespace}\)\[(?:{count:,}|{count + 1:,})\]"

    def to_context(self, name, namespace):
        return f"pods {namespace} @{name}"

    def measure(self):
        folder = Path(self.variables["HOME"])
        (folder / "config.yaml").write_text("k9s: {skipLatestRevCheck: true}")  # or it would call home
        self.variables |= {"K9S_CONFIG_DIR": str(folder), "K9S_LOGS_DIR": str(folder)}
        self.whole = rf"\[({self.pods.count}|{self.pods.count:,})\]"
        starts = self.cold_starts()
        return starts | {"warm all": starts["cold all"]} | self.steady() | self.switches()


class Cockpit(Contender):
    argv = (PROGRAM, "--view", "pods", "-A")

    def command(self, *words):
        return subprocess.run([PROGRAM, *words], env=self.variables, capture_output=True, text=True).stdout

    def start(self, cold=True):
        self.tmux.hang_up()
        if cold:
            self.command("stop")
        return super().start()

    def processes(self):
        return [*super().processes(), psutil.Process(json.loads(self.command("status", "--json"))["pid"])]

    def listed(self, kind, namespace, count, context="lab"):
        return rf"(?si){context}/{namespace}\b.* {kind} \((?:{count}|{count + 1})\) ─"

    def to_context(self, name, namespace):
        return f"ctx {name}"

    def watch_problems(self):
        """Problems and changes stay watched once they have been looked at."""
        self.go("problems", r"(?s)\A(?!.*[Ll]oading|.*Waiting for).*Problems \(")
        self.go("pods all", self.whole)
        give_up = time.monotonic() + PATIENCE_SECONDS
        while self.cpu_share(2) > 0.1 and time.monotonic() < give_up:
            pass  # the timeline is taking its first copy of every object

    def measure(self):
        self.whole = rf"Pods \({self.pods.count}\) ─"
        Path(self.variables["COCKPIT_HOME"], "config.toml").write_text(CONFIG)
        try:
            figures = self.cold_starts() | {f"{name}, unwatched": each for name, each in self.steady().items()}
            self.watch_problems()
            figures["warm all"] = statistics.median(self.start(cold=False)[1] for _ in range(STARTS))
            figures |= self.steady()
            return figures | self.switches()
        finally:
            self.command("stop")


class ProblemsView(Cockpit):
    """The failing pods' problems come first, and the rest once it is no longer loading. A change is a new fault."""

    argv = (PROGRAM, "--view", "problems", "-A")
    first = rf"(?s)(Deployment/app-.*){{{BROKEN}}}"
    whole = rf"(?s)\A(?!.*[Ll]oading|.*Waiting for).*Problems \({BROKEN}\)"

    def change_seconds(self):
        time.sleep(0.37)
        self.broken += 1
        self.pods.break_pod(number := self.broken * REPLICAS)
        return self.seconds_until(f"Deployment/{app_of(number)}", time.perf_counter(), pause=0.005)

    def measure(self):
        self.broken = BROKEN
        Path(self.variables["COCKPIT_HOME"], "config.toml").write_text(CONFIG)
        try:
            starts = self.cold_starts()
            warm = statistics.median(self.start(cold=False)[1] for _ in range(STARTS))
            return starts | {"warm all": warm} | self.steady()
        finally:
            self.command("stop")


class Floor(Contender):
    """What no tuning of the screen or the service could go below."""

    first = whole = "listed with status 200"

    def measure(self):
        self.argv = (sys.executable, Path(__file__).with_name("bare_list.py"), self.pods.kubeconfig, self.pods.port)
        cold = self.cold_starts()["cold all"]
        echo = statistics.median(self.go(word, f"echoed :{word}") for word in ("a", "b", "c"))
        return {"cold all": cold} | dict.fromkeys(SWITCHES, echo)


def measured(kind, pods):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        contender = kind(Path(folder), pods)
        try:
            return contender.measure()
        except TimeoutError as error:
            print(f"{kind.__name__} at {pods.count:,}: {error}", file=sys.stderr)
            return {}
        finally:
            contender.tmux.close()


def compare(title, ours, theirs, aims, floors):
    print(f"\n{title}\n{'':29}Cockpit      k9s   ratio   aim   floor   (seconds, and shares of a core)")
    for name, figure in ours.items():
        other = theirs.get(name.removesuffix(", unwatched"))
        against = f"{other:9.3f} {figure / other:7.3f}   {aims.get(name, ''):<5}" if other else ""
        against += f" {floors[name] / other:5.2f} ({floors[name]:.3f})" if other and name in floors else ""
        print(f"{name:<24}{figure:12.3f}{against}", flush=True)


def pods_view(counts):
    with farm(WorkloadFarm) as pods:
        for count in counts or AIMS:
            pods.grow_to(count)
            title = f"{count:,} pods of {pods.pod_bytes:,} bytes"
            compare(title, measured(Cockpit, pods), measured(K9s, pods), AIMS.get(count, {}), measured(Floor, pods))


def problems_view(counts):
    for count in counts or (10_000,):
        with farm(WorkloadFarm) as pods:
            pods.grow_to(count)
            for number in range(1, BROKEN + 1):
                pods.break_pod(number * REPLICAS)
            title = f"The problems of {count:,} pods of {pods.pod_bytes:,} bytes, against k9s's list of them"
            compare(title, measured(ProblemsView, pods), measured(K9s, pods), PROBLEM_AIMS, {})


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    views = {"pods": pods_view, "problems": problems_view}
    for name in [each for each in sys.argv[1:] if each in views] or views:
        views[name](sorted(int(each) for each in sys.argv[1:] if each not in views))


if __name__ == "__main__":
    main()
