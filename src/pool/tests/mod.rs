mod properties;
mod scenarios;
mod simulator;
