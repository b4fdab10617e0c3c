import { assert } from 'chai';
import { LowtorchError } from 'lowtorch';

export async function rejection(work: Promise<unknown>): Promise<unknown> {
  return work.then(
    () => assert.fail('the call succeeded'),
    (error) => error,
  );
}

export async function refused(work: Promise<unknown>, code: string, ...mentions: string[]): Promise<void> {
  const error = await rejection(work);
  assert.instanceOf(error, LowtorchError);
  assert.equal(error.code, code, error.message);
  for (const mention of mentions) assert.include(error.message, mention);
}
