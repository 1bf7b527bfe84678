"""What happens when Numba starts to compile: the clock of time limits stops, and the user is told."""

import sys

from numba.core import event

from softcfn._support import clock


class _Pauser(event.Listener):
    def on_start(self, _: event.Event) -> None:
        clock.pause()

    def on_end(self, _: event.Event) -> None:
        clock.resume()


class _Announcer(event.Listener):
    """Tells a terminal, once, why it has to wait."""

    has_spoken = False

    def on_start(self, happening: event.Event) -> None:
        ours = happening.data["dispatcher"].__module__.startswith("softcfn.")
        if ours and not self.has_spoken and sys.stderr is not None and sys.stderr.isatty():
            self.has_spoken = True
            print("softcfn: compiling kernels, once per installation", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compiler_lock", _Pauser())
event.register("numba:compile", _Announcer())
