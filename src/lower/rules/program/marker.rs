//! Operators that leave no node. Tokens, which only order side effects, are `None`.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers(
        "aten::_assert_tensor_metadata",
        "aten::_linalg_check_errors",
        "aten::_print",
        "prims::_sink_tokens",
        "torch._C::_set_grad_enabled",
        "torch._C::_log_api_usage_once",
        "torch.autograd.grad_mode::set_grad_enabled",
        "torch.amp.autocast_mode::_enter_autocast",
        "torch.amp.autocast_mode::_exit_autocast",
        "profiler::_record_function_enter",
        "profiler::_record_function_enter_new",
        "profiler::_record_function_exit",
        "prims::_make_token",
        "aten::_make_dep_token"
    )]
    fn nothing(_arguments: Rest) -> () {}
);
