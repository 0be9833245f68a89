"""`--package`: lists another package's releases, to be searched on one fixed torch."""

from repro.axes.axis import Axis
from repro.axes.packages import package_axis
from repro.builds.pythons.requirements import parse_requirement
from repro.commands.options import BisectOptions
from repro.commands.setup import Setup
from repro.errors import UsageError


def axis_of_package(text: str, options: BisectOptions, setup: Setup) -> Axis:
    package = parse_requirement(text)
    if str(package) != package.name:
        raise UsageError("--package takes only a name. To limit its releases, pass --from and --to.")
    if package.name == "torch":
        raise UsageError("torch's releases are what bisect searches anyway. Leave out --package.")
    for other in map(parse_requirement, setup.build_options.requirements):
        if other.name == package.name and (other.specifier or other.url):
            raise UsageError(
                f"--package would change {other.name}, which --with or -r fixes. Unpin it there."
            )
    builds = setup.provider.select(options.torch)
    if len(builds) != 1:
        raise UsageError(f"--package takes one torch, and there are {len(builds)}. Choose one with --torch.")
    return package_axis(setup.provider, package.name, builds[0], options.from_, options.to)
