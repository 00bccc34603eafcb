"""A custom evaluator. Only a run loads this file; checking and editing never do."""

from uipath.eval.evaluators import BaseEvaluationCriteria, BaseEvaluator, BaseEvaluatorConfig
from uipath.eval.models import EvaluationResult, NumericEvaluationResult, WorkloadExecution


class BrevityCriteria(BaseEvaluationCriteria):
    max_words: int


class BrevityConfig(BaseEvaluatorConfig[BrevityCriteria]):
    name: str = "Brevity"


class Brevity(BaseEvaluator[BrevityCriteria, BrevityConfig, str]):
    @classmethod
    def get_evaluator_id(cls) -> str:
        return "brevity"

    async def evaluate(
        self, workload_execution: WorkloadExecution, evaluation_criteria: BrevityCriteria
    ) -> EvaluationResult:
        words = len(workload_execution.workload_output["reply"].split())
        score = min(evaluation_criteria.max_words / words, 1)
        return NumericEvaluationResult(score=score, details=f"The reply has {words} words.")
