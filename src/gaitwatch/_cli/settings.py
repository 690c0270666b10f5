"""`gaitwatch settings`."""

from gaitwatch._cli import console, options, project
from gaitwatch._core.names import printable


def settings(form: options.PlainFormat = options.TextOrJson.text) -> None:
    """Show the project's settings, and the file that they come from."""
    path, values = project.find()
    if form == options.TextOrJson.json:
        console.write(console.as_json({"file": path and str(path), "settings": values}))
        return
    head = f"From {path}:" if path else f"There is no {project.FILE} or [tool.gaitwatch] here."
    lines = [f"  {name} = {value}" for name, value in values.items()]
    console.write("".join(f"{printable(line)}\n" for line in (head, *lines)))
