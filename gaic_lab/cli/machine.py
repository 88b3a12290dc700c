"""The command that examines the machine."""

from typing import Annotated

from typer import Option

from gaic_lab.cli.output import emit, table
from gaic_lab.cli.parameters import Json, workspace


def doctor(device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto", as_json: Json = False) -> None:
    """Show what this machine can run, and how fast. A bug report needs this."""
    from gaic_lab.display import size
    from gaic_lab.lab.doctor import examine_machine

    facts = examine_machine(workspace(), device)
    if emit(facts, as_json):
        return
    gpus = [
        (
            gpu["device"],
            gpu["fault"]
            or f"{gpu['model']}, {size(gpu['memory'])}, compute capability {'.'.join(map(str, gpu['capability']))}",
        )
        for gpu in facts["gpus"]
    ]
    lines = [
        ("software", ", ".join(f"{name} {release}" for name, release in facts["software"].items())),
        ("system", facts["system"]),
        ("CPU", f"{facts['cpu']}, {facts['threads']} thread(s), {size(facts['memory_bytes'])} of memory"),
        ("CUDA", facts["cuda"] or "none in this build of torch"),
        *(gpus or [("GPU", "none")]),
        ("variables", " ".join(f"{name}={value}" for name, value in facts["variables"].items())),
        ("trains on", f"{facts['device']}, in {facts['precision']}"),
        ("CUDA graphs", facts["graphs"]),
        ("a step", f"{1000 * facts['step_seconds']:.1f} ms ({facts['step']})"),
        ("free disk", size(facts["free_disk_bytes"])),
        ("model hub", facts["hub"]),
    ]
    table(["", "~"], [line for line in lines if line[1]])
