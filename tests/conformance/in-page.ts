import { caseAt, checkModel } from '../support/cases.ts';

export async function check(model: string, cases: string[]): Promise<number> {
  return checkModel(model, await Promise.all(cases.map(caseAt)));
}
