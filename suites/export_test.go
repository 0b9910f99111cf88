package suites

// AssertPassed is the last spec of Describe.
var AssertPassed = assertPassed
