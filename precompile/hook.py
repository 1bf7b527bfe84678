"""Hatch's build hook, which adds the compiled kernels to a wheel."""

import subprocess
import sys
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":  # its source will change
            return
        subprocess.run([sys.executable, "-m", "precompile", self._folder.name], cwd=self.root, check=True)
        build_data["force_include"][self._folder.name] = "softcfn/_support/jit/compiled"
        build_data.update(pure_python=False, infer_tag=True)  # machine code, for this platform and version of Python

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
