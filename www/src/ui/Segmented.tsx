interface Props<Value extends string> {
  label: string;
  /** The text of each value. */
  choices: Partial<Record<NoInfer<Value>, string>>;
  value: Value;
  onChange(value: NoInfer<Value>): void;
}

/** One of a few choices. */
export function Segmented<Value extends string>({ label, choices, value, onChange }: Props<Value>) {
  return (
    <fieldset class="segmented" aria-label={label}>
      {(Object.keys(choices) as Value[]).map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choices[choice]}
        </button>
      ))}
    </fieldset>
  );
}
