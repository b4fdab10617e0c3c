export type ErrorCode =
  'NOT_A_MODEL' | 'NO_GRAPH' | 'DAMAGED' | 'UNSUPPORTED' | 'OPSET_TOO_LOW' | 'INVALID_INPUT' | 'LIMIT' | 'INTERNAL';

const BRAND = Symbol.for('lowtorch.error');

/** Every failure of lowtorch. The message says what went wrong, where, and what to do next. */
export class LowtorchError extends Error {
  override readonly name = 'LowtorchError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Also holds for the errors of another copy, which Node before 20.19 loads for `import` beside `require`. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass keeps the usual meaning
    return Object.getPrototypeOf(this) === Error ? BRAND in Object(value) : super[Symbol.hasInstance](value);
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
