"""steps/init_model.py"""

from pathlib import Path

from svkit.cli.options import ConfigOption, ExtractorOption


def init_model(
    model: Path, /, *, extractor_name: ExtractorOption = None, config_paths: ConfigOption = ()
) -> None:
    """Write a model of the system neural from a pretrained network alone, in place of train.py.

    Args:
        model: The model directory to write.
    """
    from svkit.workflows.pretrained_model import write_pretrained_model

    write_pretrained_model(model, extractor_name=extractor_name, config_paths=config_paths)
