"""Built-in settings for a family of compilers. What a project sets itself comes first."""

import msgspec
from msgspec.structs import replace

from compiler.checks.duplicate_location import DuplicateLocation
from compiler.config import CheckSettings, Config, Driver

_NPU_VIEWS = (
    *("Reshape", "AffineReshape", "GenericReshape", "Squeeze", "Unsqueeze", "*Cast", "*CastOp"),
    *("SubView", "ViewOp", "ConcatView", "GroupSparse*", "UngroupSparse*"),
)
_NPU_EXEMPT = (
    *DuplicateLocation.default_exempt,
    *(f"{dialect}.{view}" for dialect in ("IE", "VPU", "VPUIP") for view in _NPU_VIEWS),
    # Views in these dialects only: `IE.Slice`, `IE.Concat` and `IE.Split` count.
    *("VPU.Slice", "VPU.Concat", "VPU.Split", "VPUIP.ExtractFlatSlice", "VPUIP.Stub"),
    *("VPUIP.GroupBoundedBuffer", "VPUIP.UngroupBoundedBuffer", "VPUIP.NCEClusterTiling"),
    *("*.Yield", "*.call", "async.execute", "async.await"),
    *("VPURT.Alloc*", "VPUIP.StaticAlloc", "VPURT.DeclareBuffer"),
    *("VPURT.DeclareVirtualBarrier", "VPURT.ConfigureBarrier", "VPURT.Task", "*.PPETask"),
    *("const.Declare", "*.DataInfo", "builtin.unrealized_conversion_cast"),
)
_PROFILES = {
    "npu": Config(
        checks={
            # No `from` or `until`, though the compiler verifies only part of its IE pipeline: the
            # passes that mark that part differ by release, and a test of one pass runs neither.
            "duplicate-location": CheckSettings(exempt=_NPU_EXEMPT, compare="full"),
            # The operand of a DMA that only synchronizes.
            "zero-dim": CheckSettings(exempt_types=("memref<0x0x0x0xi32*",)),
        },
        driver=Driver(
            env={
                "IE_NPU_IR_PRINTING_FILTER": ".*",
                "IE_NPU_IR_PRINTING_ORDER": "before_after",
                "IE_NPU_IR_PRINTING_FILE": "{dump-file}",
                # Its name in newer releases, where it is a folder if the file tree is on.
                "IE_NPU_IR_PRINTING_LOCATION": "{dump-file}",
                "IE_NPU_IR_PRINT_TO_FILE_TREE": "0",
                "IE_NPU_PRINT_FULL_IR": "1",
                "IE_NPU_PRINT_DEBUG_INFO": "1",
            }
        ),
    )
}


def with_profile(config: Config) -> Config:
    if config.profile is None:
        return config
    profile, checks = _PROFILES[config.profile], dict(config.checks)
    for name, defaults in profile.checks.items():
        own = msgspec.structs.asdict(checks.get(name, CheckSettings()))
        checks[name] = replace(defaults, **{k: v for k, v in own.items() if v is not None})
    driver = config.driver or profile.driver
    if driver and profile.driver and not driver.says_how_to_dump:
        driver = replace(profile.driver, opt=driver.opt)
    return replace(config, checks=checks, driver=driver)
