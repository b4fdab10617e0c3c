// Cargo's runner for the kernels' tests on wasm. It corrects the compiler's output as the package's build does.

import { writeWithExactBounds } from './build/exact-bounds.ts';
import { run } from './setup/shell.ts';

const [compiled = '', ...filters] = process.argv.slice(2);
const corrected = compiled.replace(/\.wasm$/, '-exact.wasm');
writeWithExactBounds(compiled, corrected);
run('wasm-bindgen-test-runner', [corrected, ...filters]);
