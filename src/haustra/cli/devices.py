"""`haustra devices`."""

import typer


def devices() -> None:
    """List the capture devices that are attached, and where a network can run."""
    from haustra.runtime.session import usable_devices
    from haustra.video.capture import capture_devices

    attached = capture_devices()
    print("Capture devices, for --video:" + ("" if attached else " none was found."))
    for device in attached:
        print(f'  "{device.source}"  {device.name}', *(f"    {mode}" for mode in device.modes), sep="\n")
    print(f"For --device: {', '.join(usable_devices())}")


def register(app: typer.Typer) -> None:
    app.command()(devices)
