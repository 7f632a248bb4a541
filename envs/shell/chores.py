"""Level 1: one command, and no answer to submit, so that a very small model earns some reward."""

from random import Random

from .task import Problem, lines, words


def _files(random: Random) -> tuple[dict[str, str], str, str]:
    """Three files, one of their names, and a name that is free."""
    *names, free = (f"{word}.txt" for word in words(random, 4))
    return {name: lines(random, 3) for name in names}, names[0], free


def make_folder(random: Random) -> Problem:
    """Create a folder."""
    name = "_".join(words(random, 2))
    return Problem(f"Create a directory named {name}.", f"mkdir {name}", tree={name: None})


def empty_file(random: Random) -> Problem:
    """Create an empty file."""
    name = "_".join(words(random, 2)) + ".txt"
    return Problem(f"Create an empty file named {name}.", f"touch {name}", tree={name: ""})


def write_word(random: Random) -> Problem:
    """Write a word to a new file."""
    word, name = words(random, 2)
    prompt = f"Write the word {word} to a new file named {name}.txt."
    return Problem(prompt, f"echo {word} > {name}.txt", tree={f"{name}.txt": word})


def delete_file(random: Random) -> Problem:
    """Delete one file among several."""
    files, name, _ = _files(random)
    rest = {other: text for other, text in files.items() if other != name}
    return Problem(f"Delete the file {name}.", f"rm {name}", files, tree=rest)


def copy_file(random: Random) -> Problem:
    """Copy one file to a new name."""
    files, name, free = _files(random)
    tree = files | {free: files[name]}
    return Problem(f"Copy the file {name} to {free}.", f"cp {name} {free}", files, tree=tree)


def rename_file(random: Random) -> Problem:
    """Give one file a new name."""
    files, name, free = _files(random)
    tree = {free if other == name else other: text for other, text in files.items()}
    return Problem(f"Rename the file {name} to {free}.", f"mv {name} {free}", files, tree=tree)


KINDS = (make_folder, empty_file, write_word, delete_file, copy_file, rename_file)
