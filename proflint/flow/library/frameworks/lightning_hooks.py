"""The order in which Lightning calls its hooks, in each stage."""

from proflint.flow.domain.hints import words
from proflint.model.hooks import STEP, WORK, Each, Hooks, Script, Unit, sometimes

_TRANSFER = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_ACTIONS = Each("action", ("start", "stop"))
_SETUP: Script = ("prepare_data", "setup", "configure_model")
_TEARDOWN: Script = ("describe", "summary", "teardown")


def _evaluation(name: str, unit: Unit) -> Script:
    steps: Script = (STEP,) if unit == "batch" else ()
    batch = (*_TRANSFER, f"on_{name}_batch_start", WORK, f"{name}_step", *steps, _ACTIONS, f"on_{name}_batch_end")
    return (f"on_{name}_start", f"on_{name}_epoch_start", Each(unit, batch), f"on_{name}_epoch_end", f"on_{name}_end")


_TRAINING_BATCH: Script = (
    *_TRANSFER,
    "on_train_batch_start",
    WORK,
    "training_step",
    sometimes("on_before_zero_grad", "optimizer_zero_grad"),
    "on_before_backward",
    "backward",
    "on_after_backward",
    sometimes("on_before_optimizer_step", "optimizer_step"),
    STEP,
    _ACTIONS,
    "on_train_batch_end",
)
_VALIDATION = _evaluation("validation", "other-batch")
_EPOCH: Script = (
    "on_train_epoch_start",
    Each("batch", _TRAINING_BATCH),
    sometimes(*_VALIDATION),
    "on_train_epoch_end",
    sometimes("on_save_checkpoint"),
)


_STAGES: dict[str, Script] = {
    "fit": (
        *_SETUP,
        "configure_optimizers",
        "on_fit_start",
        sometimes("on_sanity_check_start", *_VALIDATION, "on_sanity_check_end"),
        "on_train_start",
        Each("epoch", _EPOCH),
        "on_train_end",
        "on_fit_end",
        *_TEARDOWN,
    ),
    "validate": (*_SETUP, *_evaluation("validation", "batch"), *_TEARDOWN),
    "test": (*_SETUP, *_evaluation("test", "batch"), *_TEARDOWN),
    "predict": (*_SETUP, *_evaluation("predict", "batch"), *_TEARDOWN),
}


HOOKS = Hooks(
    "Lightning",
    _STAGES,
    words("on_exception on_load_checkpoint on_validation_model_zero_grad on_predict_model_eval")
    | {f"on_{stage}_model_{mode}" for stage in ("validation", "test") for mode in ("eval", "train")},
    "on_train_start",
    "on_train_batch_end",
    "on_train_end",
    frozenset(
        f"on_{unit}_{edge}" for unit in ("batch", "epoch", "init", "pretrain_routine") for edge in ("start", "end")
    ),
)
