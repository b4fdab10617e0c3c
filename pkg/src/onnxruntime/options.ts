// onnxruntime-web's options. Those that only tune or log have no effect. Those that we cannot honour are refused.

import { describe, LowtorchError } from '../error.ts';

export type ExecutionProviderConfig =
  string | { readonly name: string; readonly [option: string]: unknown } | { readonly name: string };

interface Logging {
  logSeverityLevel?: 0 | 1 | 2 | 3 | 4;
  logVerbosityLevel?: number;
  extra?: Record<string, unknown>;
}

export interface OrtSessionOptions extends Logging {
  /** It must be empty, or hold `wasm` or `cpu`. */
  executionProviders?: readonly ExecutionProviderConfig[];
  /** Fixes dynamic sizes, by name. */
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  graphOptimizationLevel?: 'disabled' | 'basic' | 'extended' | 'layout' | 'all';
  executionMode?: 'sequential' | 'parallel';
  intraOpNumThreads?: number;
  interOpNumThreads?: number;
  enableCpuMemArena?: boolean;
  enableMemPattern?: boolean;
  enableGraphCapture?: boolean;
  enableProfiling?: boolean;
  profileFilePrefix?: string;
  logId?: string;
}

export interface OrtRunOptions extends Logging {
  tag?: string;
}

function refuse(problem: string, advice: string): never {
  throw new LowtorchError('UNSUPPORTED', `${problem}. ${advice}.`);
}

export function refuseSessionOptions(options: OrtSessionOptions & { optimizedModelFilePath?: unknown }): void {
  const { executionProviders = [], optimizedModelFilePath } = options;
  const names = executionProviders.map((provider) => (typeof provider === 'string' ? provider : provider?.name));
  if (names.length > 0 && !names.includes('wasm') && !names.includes('cpu')) {
    refuse(
      `lowtorch runs on the CPU, but executionProviders has only ${names.map(describe).join(', ')}`,
      "Add 'wasm' to it",
    );
  }

  if (optimizedModelFilePath) refuse('a session writes no optimizedModelFilePath', 'Call convert for that file');
}

export function refuseRunOptions(
  options: OrtRunOptions & { terminate?: unknown; activeLoraAdapters?: unknown[] },
): void {
  if (options.terminate) refuse('run has no option terminate', 'Pass an AbortSignal as signal');
  if (options.activeLoraAdapters?.length)
    refuse('run takes no LoRA adapters', 'Merge them into the model before the export');
}

/** onnxruntime's setting for the products that it makes of DequantizeLinear and MatMul. Level 4 allows 8-bit activations. */
export function roundsActivations({ extra }: OrtSessionOptions): boolean {
  const settings = extra?.session as { qdq_matmulnbits_accuracy_level?: unknown } | undefined;
  return String(settings?.qdq_matmulnbits_accuracy_level) === '4';
}
