//! Builds the operators of a physical plan.

use wasmill_plan::Op;
use wasmill_plan::physical::PhysicalOp;
use wasmill_sandbox::Sandbox;

use crate::builder::Builder;
use crate::coalesce::Coalesce;
use crate::expire::Expire;
use crate::explode::Explode;
use crate::key_by::KeyBy;
use crate::lag::Lag;
use crate::process::Process;
use crate::rank::Rank;
use crate::reorder::Reorder;
use crate::results::Materialize;
use crate::sort::Sort;
use crate::stateless::{Filter, Project, Retime, Time, Union};
use crate::{Error, Operator, Renewal, aggregate, join};

pub(crate) fn build(
    operator: &PhysicalOp,
    sandbox: &Sandbox,
    renewal: Renewal,
) -> Result<Box<dyn Operator>, Error> {
    Ok(match operator {
        &PhysicalOp::Filter(ref predicate, kind) => {
            Box::new(Filter::new(predicate, kind, sandbox)?)
        }
        PhysicalOp::Project(outputs) => Box::new(Project::new(outputs, sandbox)?),
        PhysicalOp::Explode(calls) => Box::new(Explode::new(calls, sandbox)?),
        PhysicalOp::Retime(time) => Box::new(Retime::new(time, sandbox)?),
        PhysicalOp::Time => Box::new(Time),
        PhysicalOp::Union => Box::new(Union::default()),
        &PhysicalOp::Coalesce(ref key, merging) => Box::new(Coalesce::new(key.clone(), merging)),
        PhysicalOp::KeyBy(plan) => Box::new(KeyBy::new(plan, sandbox)?),
        PhysicalOp::Stateful(stateful) => {
            let (node, builder) = (&stateful.node, &Builder { sandbox, renewal, stateful });
            match &*node.op {
                &Op::Materialize(_, kept_for) => {
                    Box::new(Materialize::new(node, kept_for, builder))
                }
                &Op::Expire(_, ttl) => Box::new(Expire::new(node, ttl, builder)),
                Op::Over(plan) => Box::new(aggregate::Over::new(plan, builder)?),
                Op::Lag(plan) => Box::new(Lag::new(plan, builder)),
                Op::Process(plan) => Box::new(Process::new(plan, builder)?),
                Op::Reorder(plan) => Box::new(Reorder::new(plan, builder)),
                Op::Rank(plan) => Box::new(Rank::new(plan, node, builder)?),
                Op::Sort(plan) => Box::new(Sort::new(plan, builder)?),
                Op::Aggregate(plan) => aggregate::build(plan, builder)?,
                Op::Join(plan) => join::build(plan, node, builder)?,
                _ => unreachable!("an operation that keeps no state was planned as one that does"),
            }
        }
    })
}
