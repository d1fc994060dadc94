"""The kinds of experiment that `vcjax run` knows: one module each, named by `experiment.kind`.

A module has `Options`, a dataclass that derives from `base.ExperimentOptions`, and `run(config, options, folder)`,
which returns a `report.page.Section`. It may keep workdirs of its own in `folder`, so that a rerun reuses them.
"""
