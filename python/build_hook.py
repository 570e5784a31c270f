"""Puts the gpuwhy binary into the wheel."""

import os
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # make dist gives a cross-compiled binary and its platform.
        binary = os.environ.get("GPUWHY_WHEEL_BINARY") or self.compile()
        platform = os.environ.get("GPUWHY_WHEEL_PLATFORM") or sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][binary] = "gpuwhy/bin/gpuwhy"

    def compile(self) -> str:
        if missing := [tool for tool in ("go", "make") if not shutil.which(tool)]:
            raise RuntimeError(f"Building gpuwhy needs {' and '.join(missing)} on PATH; or install a release's wheel.")
        subprocess.run(["make", "bin/gpuwhy"], cwd=self.root, check=True)
        return os.path.join(self.root, "bin", "gpuwhy")
