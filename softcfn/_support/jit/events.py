"""What happens when Numba starts to compile: the clock of time limits stops, and the user is told."""

import logging

from numba.core import event

from softcfn._support import clock

_NOTICE = "softcfn: compiling kernels, as none that fit are installed or cached; this can take a minute"


class _Pauser(event.Listener):
    def on_start(self, _: event.Event) -> None:
        clock.pause()

    def on_end(self, _: event.Event) -> None:
        clock.resume()


class _Announcer(event.Listener):
    """Says once why the user has to wait. Unless logging is set up otherwise, that goes to standard error."""

    has_spoken = False

    def on_start(self, happening: event.Event) -> None:
        ours = happening.data["dispatcher"].__module__.startswith("softcfn.")
        if ours and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("softcfn").warning(_NOTICE)

    def on_end(self, _: event.Event) -> None:
        pass


ANNOUNCER = _Announcer()
event.register("numba:compiler_lock", _Pauser())
event.register("numba:compile", ANNOUNCER)
