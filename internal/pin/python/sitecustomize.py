# Loaded before a witnessed program. It notes each file of code that Python runs, less its standard library,
# and each missing file that is looked for in a package.
import os
import sys


def _trace():
    here = os.path.dirname(__file__)
    library = os.path.dirname(os.__file__) + os.sep
    noted = set()

    def note(line):
        try:
            with open(os.path.join(here, "loaded"), "ab") as log:
                log.write(os.fsencode(line) + b"\n")
        except OSError:
            pass  # the program must not fail for the sake of the note

    def look(path):
        if isinstance(path, os.PathLike):
            path = os.fspath(path)
        if isinstance(path, str) and "-packages" + os.sep in path and not path.endswith((".py", ".pyc")):
            if "\0" not in path and not os.access(path, os.F_OK):
                note("missing " + os.path.abspath(path))

    class Stat:  # it has no audit event; and a function would become a method of the older pathlib's class
        original = os.stat

        def __call__(self, path, *args, **options):
            look(path)
            return self.original(path, *args, **options)

    os.stat = Stat()
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if Stat.original in able:
            able.add(os.stat)

    def hook(event, args):
        if event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
            return look(args[0])
        if event == "exec":
            path = getattr(args[0], "co_filename", None)
        elif event == "import":  # a compiled extension
            path = args[1]
        else:
            return
        if isinstance(path, str) and path not in noted and not path.startswith("<"):
            noted.add(path)
            if not path.startswith(library) or "-packages" + os.sep in path:
                note(os.path.abspath(path))

    sys.addaudithook(hook)
    note("traced")

    # This file has taken the place of the installation's own, which still has to run.
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError:
        sys.modules["sitecustomize"] = this


_trace()
