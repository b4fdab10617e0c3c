import type { ModelOptions } from 'lowtorch';
import { caseAt, checkModel } from '../support/cases.ts';

export async function check(model: string, cases: string[], options: ModelOptions): Promise<number> {
  return checkModel(model, await Promise.all(cases.map(caseAt)), options);
}
