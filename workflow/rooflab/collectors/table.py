"""The collectors. For each kind of record, the first one that can look at a variant is used."""

import shutil

from rooflab.collectors import callgrind
from rooflab.collectors.base import Collected, Collector, Inspection
from rooflab.collectors.counts import count_point
from rooflab.collectors.gpu import NsightCounter
from rooflab.collectors.profiles import sample_point, with_counts
from rooflab.collectors.program_counts import count_program
from rooflab.collectors.program_profile import sample_program
from rooflab.collectors.symptoms import find_symptoms
from rooflab.spec.objects import Variant
from rooflab.store.counts import Counts, Profile
from rooflab.store.machine import Machine
from rooflab.store.symptoms import Symptoms
from rooflab.toolchain import binary

_METHOD = 6
"""Raise this when a change to counting or sampling could change a stored record."""
_SYMPTOMS_METHOD = 3


class _CpuCollector(Collector):
    on_gpu: str
    """What the user is told of a variant that runs on a GPU."""

    def obstacle(self, variant: Variant, machine: Machine) -> str | None:
        if variant.device == "gpu":
            return self.on_gpu
        if not binary.handles_this_machine():
            return f"rooflab cannot decode the instructions of {machine.architecture}."
        if missing := [name for name in binary.PROGRAMS if not shutil.which(name)]:
            return f"Counting and profiling need {', '.join(missing)}. Install GNU binutils."
        return None

    def identify(self) -> object:
        return callgrind.version(), _METHOD


class InstructionCounter(_CpuCollector):
    gives = Counts
    on_gpu = "On a GPU, only .cu variants are counted. Run this under ncu, and import its file."

    def collect(self, inspection: Inspection, so_far: Collected | None, cpu: int) -> Counts:
        return count_point(inspection.subject, inspection.caches, cpu)


class ProgramCounter(InstructionCounter):
    needs_machine = True

    def obstacle(self, variant: Variant, machine: Machine) -> str | None:
        return super().obstacle(variant, machine) if variant.command else "It is not a program."

    def collect_alone(self, inspection: Inspection) -> Counts:
        return count_program(inspection)

    def collect(self, inspection: Inspection, so_far: Collected | None, cpu: int) -> Counts:
        assert isinstance(so_far, Counts)
        return so_far


class Sampler(_CpuCollector):
    gives = Profile
    needs_machine = True
    on_gpu = "A GPU's time is not sampled. 'count: true' gives the work of each sub-kernel."

    def collect_alone(self, inspection: Inspection) -> Profile:
        if inspection.subject.variant.command:
            return sample_program(inspection)
        return sample_point(inspection.subject)

    def collect(self, inspection: Inspection, so_far: Collected | None, cpu: int) -> Profile:
        assert isinstance(so_far, Profile)
        if inspection.subject.variant.command:
            return so_far
        return with_counts(so_far, inspection.subject, inspection.caches)


class SymptomFinder(_CpuCollector):
    gives = Symptoms
    needs_machine = True
    on_gpu = "A GPU's instructions are not traced."

    def identify(self) -> object:
        return _SYMPTOMS_METHOD

    def collect_alone(self, inspection: Inspection) -> Symptoms:
        return find_symptoms(inspection.subject)


COLLECTORS: list[Collector] = [
    NsightCounter(),
    ProgramCounter(),
    InstructionCounter(),
    Sampler(),
    SymptomFinder(),
]
