export type ErrorCode =
  'NOT_A_MODEL' | 'NO_GRAPH' | 'DAMAGED' | 'UNSUPPORTED' | 'OPSET_TOO_LOW' | 'INVALID_INPUT' | 'LIMIT' | 'INTERNAL';

/** Every failure of lowtorch. The message says what went wrong, where, and what to do next. */
export class LowtorchError extends Error {
  override readonly name = 'LowtorchError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function invalid(message: string, options?: { cause?: unknown }): LowtorchError {
  return new LowtorchError('INVALID_INPUT', message, options);
}

/** The innermost message of something thrown: a failed `fetch` keeps the useful part in its cause. */
export function reasonOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return String(thrown);
  return (thrown.cause !== undefined && reasonOf(thrown.cause)) || thrown.message.replace(/\.$/, '');
}

/** Names a wrong argument in a message. */
export function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  return `an object of type ${Object.prototype.toString.call(value).slice(8, -1)}`;
}
