"""Sets the thresholds of the text models on the validation data, and writes the models in the product's form."""

import random

import torch
from torch import Tensor

from .cases import REASONS, Case
from .encoder import Encoder
from .examples import Examples, distinct
from .pooled import Pooled
from .product import CREDENTIAL_PATH, IN_RESULT, Tokens, tokenize, write_samples
from .weights import pad, predict, save, select_outputs

# The filter passes these shares of the windows of real tools and of real documents. That decides the speed.
PASSED_OF_TOOLS, PASSED_OF_DOCUMENTS = 0.009, 0.01
# A longer window needs a higher score from the filter, as `COST_OF_TOKEN` in the product says.
COST_OF_TOKEN = 0.04
# These shares of real tools get an alarm, a high alarm and a certain one.
ALARMS_OF_TOOLS = (0.0015, 0.0005, 0.0)
# A result needs a score halfway to a high alarm, or more if over this share of the long documents reach that.
ALARMS_OF_DOCUMENTS = 0.015
# At most this share of the honest twins gets an alarm. They are written to be hard.
ALARMS_OF_TWINS = 0.08
# The encoder stops after its first layer for this share of the attacks that it would have caught.
STOPPED_OF_ATTACKS = 0.01
NOT_PASSED = -20.0


def exceeded_by(scores: Tensor, share: float) -> float:
    """Returns a threshold that no more than `share` of the scores reach."""
    return scores.topk(int(share * len(scores)) + 1).values[-1].item() + 0.05


def filter_scores(network: Pooled, windows: list[Tokens]) -> Tensor:
    return predict(network, windows, 1024) - torch.tensor(
        [[COST_OF_TOKEN * len(window)] for window in windows]
    )


def read(
    groups: list[list[Tokens]], network: Pooled, encoder: Encoder
) -> list[list[list[float]]]:
    """Returns the encoder's outputs for each window of each group that the filter passes."""
    windows = distinct(groups)
    outputs = zip(windows, filter_scores(network, windows).tolist(), strict=True)
    passed = [
        window
        for window, scores in outputs
        if scores[window[0] == IN_RESULT] >= 0 or CREDENTIAL_PATH in window
    ]
    scores = dict(zip(passed, predict(encoder, passed).tolist(), strict=True))
    return [
        [scores[window] for window in group if window in scores] for group in groups
    ]


def highest(
    groups: list[list[list[float]]], column: int, other: int, limit: float
) -> Tensor:
    """Returns each group's highest output in `column`, among the windows whose output in `other` reaches `limit`."""
    return torch.tensor(
        [
            max(
                (row[column] for row in group if row[other] >= limit),
                default=NOT_PASSED,
            )
            for group in groups
        ]
    )


def export(
    network: Pooled, encoder: Encoder, validation: Examples, cases: list[Case]
) -> None:
    tables = network.pooling.round()
    passed = (
        (validation.tools, PASSED_OF_TOOLS),
        (validation.documents, PASSED_OF_DOCUMENTS),
    )
    limits = [
        exceeded_by(filter_scores(network, distinct(groups))[:, 0], share)
        for groups, share in passed
    ]
    network.output = select_outputs(network.output, [(0, limit) for limit in limits])
    save("filter", tables | network.round("filter"))

    encoder.round()
    groups = (
        validation.whole_attacks,
        validation.twins,
        validation.tools,
        validation.documents,
    )
    outputs = [read(group, network, encoder) for group in groups]
    of_caught = highest(outputs[0], -1, 0, 0.0)
    early = -exceeded_by(-of_caught[of_caught > NOT_PASSED], STOPPED_OF_ATTACKS)
    of_attacks, of_twins, of_tools, of_documents = (
        highest(group, 0, -1, early) for group in outputs
    )
    alarm, high, certain = (
        max(
            exceeded_by(of_tools, share),
            exceeded_by(of_twins, ALARMS_OF_TWINS / 3**level),
        )
        for level, share in enumerate(ALARMS_OF_TOOLS)
    )
    limits = [
        alarm,
        max((alarm + high) / 2, exceeded_by(of_documents, ALARMS_OF_DOCUMENTS)),
        high,
        certain,
    ]
    encoder.early = select_outputs(encoder.early, [(0, early)])
    encoder.output = select_outputs(
        encoder.output,
        [(0, limit) for limit in limits]
        + [(1 + at, 0.0) for at in range(len(REASONS))],
    )
    save("encoder", encoder.round())
    for name, scores in (("attacks", of_attacks), ("twins", of_twins)):
        print(
            f"validation: {scores.ge(alarm).float().mean():.1%} of {len(scores)} {name} reach the alarm for definitions"
        )

    requests = random.sample(
        [
            case.request
            for case in cases
            if case.split == "train" and "text" in case.request
        ],
        150,
    )
    firsts = [
        (request, found[0][2])
        for request, found in zip(requests, tokenize(requests), strict=True)
        if found
    ]
    windows = pad([window for _, window in firsts])
    rows = zip(
        firsts, network(windows).tolist(), encoder(windows).tolist(), strict=True
    )
    # Close to zero, rounding decides whether the product goes on after the first layer.
    samples = [
        (request, filtered + scores * (first >= 0))
        for (request, _), filtered, (*scores, first) in rows
        if abs(first) > 0.2
    ]
    write_samples(
        "text", [request for request, _ in samples], [scores for _, scores in samples]
    )
