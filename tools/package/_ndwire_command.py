"""The installed `ndwire` command. Outside the package, so as not to import it."""

import importlib.util
import os
import signal
import sys


def main() -> str:
    """Becomes the native command, which lies near the wheel's libraries."""
    # Python ignores these two, and that would outlast the exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    package = importlib.util.find_spec("ndwire")
    # An editable install has a folder of sources, and one of what was built.
    for folder in (package and package.submodule_search_locations) or []:
        command = os.path.join(folder, "bin", "ndwire")
        if os.path.exists(command):
            os.execv(command, sys.argv)
    return "ndwire: the package lacks its command; install it again"
