//! A query's operators without a task, so that a test decides what each round is given.

use wasmill_operators::{Conditions, DerivedRows, LookupInstances};
use wasmill_plan::{Catalog, Plan, Planner, RowDerivation};
use wasmill_runtime::Dataflow;
use wasmill_sandbox::Sandbox;
use wasmill_sql::ast::StatementKind;
use wasmill_state::{Budget, Database, Owner, Store};
use wasmill_types::{Batch, RowMeta, SqlType, Value, column_of};

use crate::rig::Rig;

/// The plan of a table whose query reads the columns `K` and `V` of the stream `A`.
fn plan(query: &str, sandbox: &Sandbox) -> Plan {
    let mut rig = Rig::new(0);
    rig.reconfigure("cache.max.bytes.buffering", "1");
    rig.declare("STREAM", "A");
    let statement = format!("CREATE TABLE t WITH (FORMAT='JSON') AS {query}");
    let StatementKind::Create(create) = wasmill_sql::parse(&statement).unwrap().kind else {
        unreachable!()
    };
    let catalog = &Catalog { functions: sandbox.builtins(), ..rig.engine().catalog() };
    let settings = &rig.engine().config().settings;
    let query = create.query.as_ref().unwrap();
    Planner { catalog, settings }.derive(&create, query, &Default::default()).unwrap().1
}

fn dataflow(plan: &Plan, sandbox: &Sandbox) -> Dataflow {
    let budget = Budget::new(1 << 30);
    let store = Store::empty(Database::temporary(&budget).unwrap(), Owner(1), &budget);
    Dataflow::transient(plan, sandbox, store).unwrap()
}

/// Runs a round of rows, each given as its `K` and its `V`, which is its time too.
fn run(dataflow: &mut Dataflow, rows: &[[i32; 2]], conditions: Conditions) -> Batch {
    let column = |at: usize| {
        column_of(&SqlType::Int, &Vec::from_iter(rows.iter().map(|row| Value::Int(row[at]))))
    };
    let meta = |&[_, v]: &[i32; 2]| {
        let (time, sequence) = (v.into(), v as u64);
        RowMeta { time, partition_time: time, sequence, ..RowMeta::default() }
    };
    let batch =
        Batch { columns: [0, 1].map(column).into(), metas: rows.iter().map(meta).collect() };
    dataflow.run(vec![batch], Default::default(), conditions).unwrap().take_rows()
}

#[test]
fn a_large_ranking_gives_its_versions_in_order_when_a_join_begins_within_a_commit() {
    let sandbox = Sandbox::new(None).unwrap();
    let plan = plan(
        "SELECT k, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) <= 11",
        &sandbox,
    );
    for workers in [1, 3] {
        let mut dataflow = dataflow(&plan, &sandbox);
        dataflow.rebuild(workers, true, &sandbox).unwrap();
        let mut times = Vec::new();
        let mut round = |rows: &[[i32; 2]], is_joined, flush| {
            let conditions = Conditions { is_joined, flush, ..Conditions::default() };
            times.extend(run(&mut dataflow, rows, conditions).metas.iter().map(|meta| meta.time));
        };
        round(&[], false, true);
        // Only one worker has a row from before the join.
        round(&[[1, 1]], false, false);
        for rows in [2..20, 20..40] {
            round(&Vec::from_iter(rows.map(|v| [v % 8, v])), true, false);
        }
        round(&[], false, true);
        assert_eq!(times, Vec::from_iter(1..40), "{workers} workers");
    }
}

#[test]
fn a_table_keeps_the_instances_of_its_lookups_but_not_those_of_a_scan() {
    let sandbox = &Sandbox::new(None).unwrap();
    let plan = plan("SELECT k, SUM(v) AS total FROM a GROUP BY k", sandbox);
    let (mut dataflow, derivation) = (dataflow(&plan, sandbox), &RowDerivation::of(&plan).unwrap());
    let flush = Conditions { flush: true, ..Conditions::default() };
    run(&mut dataflow, &Vec::from_iter((1..300).map(|v| [v, v])), flush);

    let instances = LookupInstances::default();
    let derived = DerivedRows { derivation, sandbox, instances: Some(&instances) };
    let store = dataflow.store();
    let slots = store.scan(derived.space(), &[], &[], usize::MAX).unwrap();
    let rows = |count| {
        let rows = derived.of(slots[..count].iter().map(|&slot| store.get(slot).unwrap())).unwrap();
        Vec::from_iter(rows.iter().map(<[u8]>::to_vec))
    };
    // An instance that nobody keeps goes to the sandbox's pool.
    let is_pooled = || sandbox.has_pooled(plan.root.calls()[0]);

    let all = rows(slots.len());
    assert!(is_pooled());
    for count in [1, 1, 3, 0, 1] {
        assert_eq!(rows(count), all[..count]);
        assert!(!is_pooled());
    }
    drop(instances);
    assert!(is_pooled());
}
