"""Draws models over every kind of unit, rule, density, activity, weight, delay and recording."""

import math
import random
from dataclasses import dataclass
from statistics import NormalDist

BINARY = ["threshold", "sign", "refractory", "temperature", "winners", "poisson", "sequential", "random"]
SPIKING = ["lif", "lif-exp", "lif-cond"]
GRADED = ["tanh", "logistic", "relu", "gaussian"]
RANDOM = ["pairwise_bernoulli", "fixed_indegree", "fixed_outdegree", "fixed_total_number"]
LATERAL = ["rings", "mexican_hat", "kernel"]
RULES = [*RANDOM, *LATERAL, "all_to_all", "one_to_one", "hebbian", "within"]

MOST_SYNAPSES = 2e7
# In steps of 0.1 ms.
TAU, TAU_SYN, REFRACTORY, INTERVAL = 200, 50, 20, 10


@dataclass(frozen=True)
class Spec:
    """One recurrent network, in `populations` equal parts."""

    name: str
    kind: str
    rule: str
    shape: tuple[int, ...]
    populations: int
    # Of a unit; the patterns of a Hebbian rule.
    inputs: int
    radius: int
    # "shared", "choice" of two, or "normal".
    weights: str
    # The shortest and the longest.
    delays: tuple[int, int]
    # What keeps it going: "none", "spread" thresholds, or "noise", which for spiking units is Poisson input.
    drive: str
    # The share of binary units on at the start, which the thresholds aim to keep.
    activity: float
    record: str
    steps: int

    @property
    def units(self) -> int:
        return math.prod(self.shape)

    @property
    def kernel(self) -> list[list[float]]:
        """The weights of a lateral rule, before `weight`."""
        span, chance = range(-self.radius, self.radius + 1), random.Random(self.name)

        def weight(d: float) -> float:
            if self.rule == "rings":
                return 2 if d <= self.radius / 2 else -1 if d <= self.radius else 0
            if self.rule == "mexican_hat":
                return math.exp(-((d / self.radius * 4) ** 2) / 2) - 0.3 * math.exp(-((d / self.radius * 2) ** 2) / 2)
            return float(d <= self.radius) if self.rule == "within" else chance.randint(-4, 4)

        return [[weight(math.hypot(down, across)) for across in span] for down in span]

    @property
    def weight(self) -> float:
        """The scale of the weights: inputs then vary by about 1, or 1 mV."""
        if self.rule == "hebbian":
            return 1
        squares = sum(w * w for row in self.kernel for w in row) if self.rule in LATERAL else self.inputs
        scale = (1.5 if self.kind in GRADED else 1) / math.sqrt(squares)
        # One weight for all must inhibit, and gently.
        if self.weights == "shared" and self.rule not in LATERAL:
            scale /= -math.sqrt(self.inputs)
        return float(f"{abs(scale) / 20 if self.kind == 'lif-cond' else scale:.2g}")

    @property
    def threshold(self) -> float:
        if self.kind in SPIKING:
            return 20
        if self.kind in GRADED:
            return -0.3
        if self.rule == "hebbian" or self.kind == "sign":
            return 0
        if self.weights == "shared" and self.rule not in LATERAL:
            return round(self.weight * self.inputs * self.activity * 1.03, 3)
        spread = math.sqrt(self.activity + (self.drive != "none"))
        return round(NormalDist().inv_cdf(1 - self.activity) * spread * 0.8, 2) + 0.001

    @property
    def push(self) -> float:
        """The mean potential that drive alone would give a spiking unit."""
        return 21 + 30 * self.activity


def draw(index: int, seed: int) -> Spec:
    """Kinds and rules take turns, so that each pairing is about as likely; the rest is random."""
    chance = random.Random(f"{seed} {index}")
    kinds = BINARY + SPIKING + GRADED + ["threshold", "lif", "lif-exp", "tanh"]
    kind = kinds[index % len(kinds)]
    rule = chance.choice(RULES + RANDOM)
    while rule == "hebbian" and kind not in BINARY or rule in LATERAL and kind == "lif-cond":
        rule = chance.choice(RULES)
    in_turn, on_sheet = kind in ("sequential", "random"), rule in [*LATERAL, "within"]
    weights = "shared" if rule in [*LATERAL, "hebbian"] else chance.choice(["shared", "choice", "normal"])
    weights = "shared" if kind == "lif-cond" else weights
    delay = 1 if in_turn or chance.random() < 0.6 else chance.randint(2, 20)
    varied = not in_turn and rule in [*RANDOM, "within"] and chance.random() < 0.3
    is_implied = rule in [*LATERAL, "hebbian"] or rule == "all_to_all" and weights == "shared"

    most = 2e4 if in_turn else 1e5 if rule == "hebbian" else 1e7
    if rule == "all_to_all" and (in_turn or not is_implied) or rule == "hebbian" and in_turn:
        most = math.sqrt(MOST_SYNAPSES)
    units = round(10 * (most / 10) ** chance.random())
    radius = chance.choice([1, 2, 3] if rule in ("kernel", "within") or in_turn else [2, 3, 5, 8, 12])
    inputs = round(min(units / 2, MOST_SYNAPSES / units, 2000) ** chance.uniform(0.3, 1))
    shape: tuple[int, ...] = (units,)
    if on_sheet:
        units = min(units, 2_000_000) if rule == "within" else units
        shape = (max(math.isqrt(units), 2 * radius + 2),) * 2
        inputs = round(math.pi * radius**2 / 2)
    inputs = {"all_to_all": units, "one_to_one": 1, "hebbian": min(units // 20 + 1, inputs)}.get(rule, inputs)
    splits = rule in RANDOM[:2] and kind not in ("winners", "sequential", "random") and min(units, inputs) >= 16
    populations = chance.choice([1, 1, 2, 8]) if splits else 1
    if populations > 1:
        shape, inputs = (units - units % populations,), inputs - inputs % populations

    units = math.prod(shape)
    per_synapse = 2e-11 if kind in SPIKING else 5e-10
    cost = 1e-5 + units * (2e-6 if in_turn else 2e-8) + (0 if is_implied else per_synapse * units * inputs)
    return Spec(
        name=f"{index:03}",
        kind=kind,
        rule=rule,
        shape=shape,
        populations=populations,
        inputs=inputs,
        radius=radius,
        weights=weights,
        delays=(delay, delay + chance.randint(1, 15)) if varied and units < 1e6 else (delay if units < 1e6 else 1,) * 2,
        drive=chance.choice(["none", "spread", "noise"]),
        activity=chance.choice([0.01, 0.05, 0.2, 0.5]),
        record=chance.choice(["none", "none", "none", "spikes" if kind in SPIKING else "output", "potential"]),
        steps=max(10, round(0.25 / cost)),
    )


def unit_keys(spec: Spec) -> dict[str, object]:
    kind, spread = spec.kind, spec.drive == "spread"
    keys: dict[str, object] = {"threshold": f"{{ normal = [{spec.threshold}, 1] }}" if spread else spec.threshold}
    if kind in SPIKING:
        keys |= {"model": '"lif"', "tau": TAU, "refractory": REFRACTORY, "initial": "{ uniform = [0, 20] }"}
        return keys | {"drive": spec.push * (spec.drive != "noise")}
    if kind in GRADED:
        return keys | {
            "model": f'"{kind}"',
            "initial": "{ uniform = [0, 1] }",
            "tau": 5,
            "gain": 0.6 if kind == "relu" else None,
        }
    keys |= {"model": '"sign"' if kind == "sign" else '"threshold"', "initial": f"{{ bernoulli = {spec.activity} }}"}
    extra: dict[str, dict[str, object]] = {
        "refractory": {"refractory": REFRACTORY},
        "temperature": {"temperature": 0.3},
        "winners": {"winners": math.ceil(spec.units * spec.activity / 2)},
        "poisson": {"update": f"{{ poisson = {INTERVAL} }}"},
        "sequential": {"update": '"sequential"'},
        "random": {"update": '"random"'},
    }
    return keys | extra.get(kind, {})


def projection_keys(spec: Spec) -> dict[str, object]:
    radius, weight, (shortest, longest) = spec.radius, spec.weight, spec.delays
    hat = f"radius = {radius}, excite = 1, excite_sigma = {radius / 4}, inhibit = 0.3, inhibit_sigma = {radius / 2}"
    arguments = {
        "pairwise_bernoulli": f"{spec.inputs / spec.units:.3g}",
        "fixed_indegree": spec.inputs // spec.populations,
        "fixed_outdegree": spec.inputs,
        "fixed_total_number": spec.inputs * spec.units,
        "rings": [[radius / 2, 2], [radius, -1]],
        "mexican_hat": f"{{ {hat} }}",
        "kernel": spec.kernel,
        "hebbian": f"{{ random = {spec.inputs} }}",
        "within": radius,
    }
    drawn = {"choice": f"{{ choice = [{weight}, {-weight}] }}", "normal": f"{{ normal = [0, {weight}] }}"}
    return {
        "connect": f"{{ {spec.rule} = {arguments[spec.rule]} }}" if spec.rule in arguments else f'"{spec.rule}"',
        "weight": drawn.get(spec.weights, weight),
        "delay": shortest if shortest == longest else f"{{ uniform = [{shortest}, {longest}] }}",
        "boundary": '"periodic"' if len(spec.shape) == 2 else None,
        "probability": 0.5 if spec.rule == "within" else None,
        "tau_syn": TAU_SYN if spec.kind in ("lif-exp", "lif-cond") else None,
        "reversal": -10 if spec.kind == "lif-cond" else None,
    }


def toml(spec: Spec) -> str:
    names = [f"p{index}" for index in range(spec.populations)]
    shape = [spec.shape[0] // spec.populations, *spec.shape[1:]]
    record = [] if spec.record == "none" else [spec.record]
    tables: dict[str, dict[str, object]] = {"run": {"steps": spec.steps}}
    for name in names:
        tables[f"population.{name}"] = {"shape": shape, "record": record} | unit_keys(spec)
        tables[f"projection.{name}"] = {"from": f'"{name}"', "to": names} | projection_keys(spec)
    if spec.drive == "noise" and spec.kind in SPIKING:
        tables["stimulus.drive"] = {"to": names, "apply": f"{{ poisson = {spec.push / TAU / 0.1:.4} }}", "weight": 0.1}
    elif spec.drive == "noise":
        tables["stimulus.drive"] = {"to": names, "apply": "{ noise = 1 }"}
    lines = [
        [f"[{table}]", *(f"{key} = {value}" for key, value in keys.items() if value is not None)]
        for table, keys in tables.items()
    ]
    return "\n\n".join("\n".join(table) for table in lines) + "\n"
