"""Results for people and programs: tables, figures, a page, and score files."""

from fewvox.report.saving import check_figures, check_report, save_figures, save_report
from fewvox.report.score_files import save_scores

__all__ = ["check_figures", "check_report", "save_figures", "save_report", "save_scores"]
