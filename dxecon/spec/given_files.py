"""A model whose files are handed over as bytes, and which may read nothing else."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from dxecon.errors import InputError, listed
from dxecon.files import File
from dxecon.spec.places import Origin


@dataclass(eq=False)
class Given(Origin):
    """An origin that holds the bytes of its files by name, as an upload gives them."""

    given: dict[str, bytes] = field(default_factory=dict)
    sealed: bool = True
    _asked_as: dict[str, PureWindowsPath] = field(default_factory=dict)

    def read(self, name: str) -> File:
        """The given file that this name means."""
        if name not in self.files:
            self.files[name] = File(Path(name), self.given[self._match(name)])
        return self.files[name]

    def beside(self, name: str) -> list[str]:
        """The given files in the same folder as this one."""
        asked, found = PureWindowsPath(name), PureWindowsPath(self._match(name))
        paths = (path for path in map(PureWindowsPath, self.given) if path.parent == found.parent)
        return sorted((asked.parent / path.name).as_posix() for path in paths)

    def _match(self, name: str) -> str:
        """A browser sends no folders, so a file's own name will do where it can mean only one."""
        path = PureWindowsPath(name)  # which takes either slash, in any letter case
        for wanted in (path, PureWindowsPath(path.name)):
            for key in (key for key in self.given if PureWindowsPath(key) == wanted):
                if (other := self._asked_as.setdefault(key, path)) != path:
                    raise InputError(
                        f"{name}: this and {other.as_posix()} would both be the file {key}. Name "
                        "them apart, or send a zip file with their folders."
                    )
                return key
        raise InputError(
            f"{name}: this file did not come with the model, which can read no other. Choose it "
            f"together with the model file. The files given are {listed(self.given)}."
        )
