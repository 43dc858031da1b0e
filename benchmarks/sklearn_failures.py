"""Why each of scikit-learn's tests that fails on lineal's classes does so.

A test either looks at scikit-learn's internals, or meets a difference that docs/migrating.md lists.
"""

import re

# The names of the tests, without "test_". One that two files use follows its file's name.
_TESTS = {
    "internals: private functions and methods": """
        get_default_scorer lassoCV_does_not_set_precompute logistic_cv_multinomial_score
        logreg_predict_proba_multinomial""",
    "internals: the state that a solver stops in": """
        lasso_dual_gap liblinear_dual_random_state newton_cholesky_fallback_to_lbfgs
        ridge_cv_multioutput_sample_weight""",
    "difference: the wording of errors and warnings": """
        cv_estimators_reject_params_with_no_routing_enabled enet_nonfinite_params inconsistent_input
        l1_ratio_non_elasticnet lassocv_alphas_validation liblinear_with_large_values
        lr_penalty_l1ratio_incompatible nan passing_params_without_enabling_metadata_routing
        penalty_none raises_value_error_if_sample_weights_greater_than_1d
        ridge_cv_individual_penalties ridge_individual_penalties ridgecv_alphas_validation
        ridgecv_alphas_zero ridgecv_store_cv_results standard_scaler_raise_error_for_1d_input""",
    "difference: no warnings about solvers or deprecations": """
        l1_ratio_None_deprecated lasso_alpha_warning logistic_regression_callback_support_warning
        logisticregression_warns_with_n_jobs logisticregressioncv_warns_with_use_legacy_attributes
        lr_scoring_warns overridden_gram_matrix penalty_deprecated regularization_limits_ridge_gcv
        ridge_fit_intercept_sparse_sag""",
    "difference: what only a solver refuses is fitted": """
        check_input_false check_solver_option elasticnet_precompute_incorrect_gram enet_l1_ratio
        large_sparse_matrix liblinear_multiclass_raises multioutput_enetcv_error
        lr_cv_scores_differ_when_sample_weight_is_requested
        raises_value_error_if_positive_and_sparse ridge_fit_intercept_sparse_error
        ridge_positive_error_test""",
    "difference: max_iter stops no fit": """
        enet_coordinate_descent_raises_convergence lbfgs_solver_error max_iter
        sparse_enet_coordinate_descent sparse_input_convergence_warning warm_start zero_max_iter""",
    "difference: tol is a gap in the objective": """
        consistency_path same_output_sparse_dense_lasso_and_enet_cv""",
    "difference: solver_ and n_iter_ describe lineal's route": "ridge::n_iter ridge_regression",
    "difference: results are float64": "dtype_match dtype_match_cholesky enet_float_precision",
    "difference: no fit writes to X": """
        enet_copy_X_False_check_input_False inplace_data_preprocessing""",
    "difference: folds are shuffled": "LogisticRegressionCV_on_folds enet_cv_grid_search",
    "difference: automatic grids follow the data": """
        1d_multioutput_enet_and_multitask_enet_cv 1d_multioutput_lasso_and_multitask_lasso_cv
        dense_sparse enet_path lasso_cv logistic::n_iter multinomial_cv_iris path_parameters
        uniform_targets""",
    "difference: folds of one row": "ridge_loo_cv_asym_scoring ridgecv_sample_weight",
    "difference: separated classes have no estimate": "c_inf_no_warning warm_start_newton_solver",
    "difference: no callbacks": """
        logistic_regression_callback_fitted_estimator logistic_regression_callback_support
        standard_scaler_callback_support""",
}
_REASONS = {name: reason for reason, names in _TESTS.items() for name in names.split()}


def reason_for(nodeid):
    """Of a case as pytest names it, or None."""
    file, name = re.search(r"test_(\w+)\.py::test_(\w+)", nodeid).groups()
    return _REASONS.get(f"{file}::{name}", _REASONS.get(name))
