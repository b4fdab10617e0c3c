import { useLayoutEffect, useRef } from 'preact/hooks';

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
        {...{ min, max, step, placeholder }}
        onChange={({ currentTarget }) => commit(currentTarget)}
      />
    </label>
  );
}
