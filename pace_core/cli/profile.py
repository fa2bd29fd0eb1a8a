"""`pace profile`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from pace_core import ProfileError
from pace_core.cli.common import JsonOption, app, print_json, print_message
from pace_core.cli.control import SocketOption, YesOption, confirm_action, connect_client, print_copies

profile_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage stored calibrations.")
app.add_typer(profile_app, name="profile")

ProfileArgument = Annotated[str, typer.Argument(metavar="NAME_OR_PATH", help="A profile.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an existing file.")]


@profile_app.command("list")
def list_profiles(json: JsonOption = False) -> None:
    """List the profiles in your data directory."""
    from pace_core import profiles
    from pace_core.profiles.paths import SUFFIX, get_profile_directory

    rows: list[dict[str, Any]] = []
    for path in sorted(get_profile_directory().glob(f"*{SUFFIX}"), key=lambda path: path.stem):
        row = {"name": path.stem, "path": str(path), "events": None, "events_skipped": None, "error": None}
        try:
            summary = profiles.summarise_profile(path)
            rows.append(row | {"events": summary.events, "events_skipped": summary.events_skipped})
        except ProfileError as error:
            rows.append(row | {"error": str(error)})
    if json:
        print_json(rows)
        return
    for row in rows:
        print(f"{row['name']:<20} {row['error'] or str(row['events']) + ' events'}")
    if not rows:
        print_message(f"There are no profiles in {get_profile_directory()}: pace run creates one.")


@profile_app.command("show")
def show_profile(
    profile: ProfileArgument = "default",
    points: Annotated[bool, typer.Option("--points", help="List each event's screen position.")] = False,
    json: JsonOption = False,
) -> None:
    """Show what a profile holds."""
    from pace_core import profiles

    summary = profiles.summarise_profile(profile)
    if json:
        print_json({key: value for key, value in asdict(summary).items() if points or key != "points"})
        return
    print(f"{summary.path}: {summary.events} events, {summary.bytes / 1e6:.1f} MB, format {summary.format}")
    for setup in summary.setups:
        kinds = ", ".join(f"{count} {kind}" for kind, count in setup.kinds.items())
        print(f"  setup {setup.setup!r}, source {setup.source!r}: {kinds}")
    for point in summary.points if points else ():
        print(f"  {point.kind:<13}{point.x:.4f} {point.y:.4f}  {point.setup!r}")


@profile_app.command("export")
def export_profile(profile: ProfileArgument, file: Path, force: ForceOption = False) -> None:
    """Copy a profile to a file, even while it is in use. The file holds images of your eyes."""
    from pace_core import profiles

    print_message(f"Wrote {profiles.copy_profile(profile, file, force)}")


@profile_app.command("import")
def import_profile(file: Path, profile: ProfileArgument = "default", force: ForceOption = False) -> None:
    """Create a profile from the intact events of an exported file."""
    from pace_core import profiles

    print_message(f"Wrote {profiles.import_profile(file, profile, force)}")


@profile_app.command("delete")
def delete_profile(profile: ProfileArgument, yes: YesOption = False) -> None:
    """Delete a profile with its backups and temporary files, and name its recordings and exports."""
    from pace_core import profiles
    from pace_core.profiles.paths import resolve_profile_path

    confirm_action(f"Delete the profile {profile}?", yes)
    copies = profiles.find_copies(resolve_profile_path(profile))
    print_message(f"Deleted {profiles.delete_profile(profile)}")
    print_copies(copies)


@profile_app.command("use")
def use_profile(profile: ProfileArgument, socket: SocketOption = None) -> None:
    """Switch the running daemon to another person's profile, which is created if it is absent."""
    from pace_core.profiles.paths import resolve_profile_path

    path = resolve_profile_path(profile)
    description = "the profile" if path.exists() else "the new, empty profile"
    with connect_client(socket) as client:
        notices = client.use_profile(path)
    for line in (f"Using {description} {path}", *notices):
        print_message(line)
