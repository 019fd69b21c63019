"""Train on a prepared table, and measure the error in the way that the settings ask."""

from shrinkage.workflow.assessment import Assessment, assess_on, assess_out_of_fold
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.training import Trained, train


def evaluate(prepared: Prepared, settings: Settings, runner: Runner) -> tuple[Trained, Assessment]:
    """The models, and their errors on rows that took no part in choosing or fitting them."""
    trained = train(prepared, settings, runner)
    if settings.test is None:
        outer = [trained.predictors(outcome) for outcome in trained.outer]
        return trained, assess_out_of_fold(prepared.table, trained.plan, outer)
    with new_table(settings.test, prepared.schema, settings, runner, scored=True) as test:
        return trained, assess_on(test, trained.predictors(trained.final))
