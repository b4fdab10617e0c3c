import { useLayoutEffect, useRef, useState } from 'preact/hooks';

interface SelectProps<Value extends string> {
  label: string;
  /** The text of each value. */
  choices: Partial<Record<Value, string>>;
  value: Value;
  onChange(value: Value): void;
}

export function SelectField<Value extends string>({ label, choices, value, onChange }: SelectProps<Value>) {
  return (
    <label class="try-field">
      <span>{label}</span>
      <select value={value} onChange={({ currentTarget }) => onChange(currentTarget.value as Value)}>
        {(Object.keys(choices) as Value[]).map((choice) => (
          <option key={choice} value={choice}>
            {choices[choice]}
          </option>
        ))}
      </select>
    </label>
  );
}

interface NumberProps {
  label: string;
  value: number | undefined;
  min?: number;
  max?: number;
  step?: 1 | 'any';
  placeholder?: string;
  /** An empty field gives `undefined`. */
  onChange(value: number | undefined): void;
}

/** Gives the nearest allowed number when the user has finished typing. */
export function NumberField({ label, value, min, max, step = 1, placeholder, onChange }: NumberProps) {
  const text = `${value ?? ''}`;
  const field = useRef<HTMLInputElement>(null);
  // Not as a prop, since every redraw would then undo what is being typed.
  useLayoutEffect(() => void Object.assign(field.current as HTMLInputElement, { value: text }), [text]);

  function commit(input: HTMLInputElement) {
    const typed = step === 1 ? Math.round(input.valueAsNumber) : input.valueAsNumber;
    const allowed = Number.isNaN(typed) ? undefined : Math.min(Math.max(typed, min ?? typed), max ?? Number.MAX_VALUE);
    input.value = allowed === undefined && !placeholder ? text : `${allowed ?? ''}`;
    if (allowed !== undefined || placeholder) onChange(allowed);
  }

  return (
    <label class="try-field">
      <span>{label}</span>
      <input
        ref={field}
        type="number"
        {...{ min, step, placeholder }}
        max={Number.isFinite(max) ? max : undefined}
        onChange={({ currentTarget }) => commit(currentTarget)}
      />
    </label>
  );
}

const RATES = [8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000];

export function RateField({ value, onChange }: { value: number; onChange(rate: number): void }) {
  const choices = Object.fromEntries([...RATES, value].map((rate) => [rate, `${rate / 1000} kHz`]));
  return (
    <SelectField label="Sample rate" choices={choices} value={`${value}`} onChange={(it) => onChange(Number(it))} />
  );
}

interface ListProps {
  label: string;
  value: number[];
  /** It takes one number, or this many. */
  count: number;
  isPositive?: boolean;
  onChange(value: number[]): void;
}

/** What it cannot use is taken back, so that it always shows the numbers that are in use. */
export function ListField({ label, value, count, isPositive, onChange }: ListProps) {
  const text = value.map((number) => Number(number.toPrecision(8))).join(', ');
  const field = useRef<HTMLInputElement>(null);
  const [refused, setRefused] = useState<string>();
  useLayoutEffect(() => {
    Object.assign(field.current as HTMLInputElement, { value: text });
    setRefused(undefined);
  }, [text]);

  function commit(input: HTMLInputElement) {
    const numbers = input.value.match(/[^\s,;[\]()]+/g)?.map(Number) ?? [];
    const isAllowed = (number: number) => Number.isFinite(number) && (!isPositive || number > 0);
    const isUsable = (numbers.length === 1 || numbers.length === count) && numbers.every(isAllowed);
    setRefused(isUsable ? undefined : input.value);
    if (isUsable) onChange(numbers);
    else input.value = text;
  }

  const wanted = `${count > 1 ? `one number or ${count}` : 'one number'}${isPositive ? ', above 0' : ''}`;
  return (
    <>
      <label class="try-field wide">
        <span>{label}</span>
        <input ref={field} type="text" onChange={({ currentTarget }) => commit(currentTarget)} />
      </label>
      {refused !== undefined && (
        <p class="notice warn" role="alert">
          {label} takes {wanted}, so “{refused}” was not used.
        </p>
      )}
    </>
  );
}
