import type { Pool } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { useTitle } from "../hooks/useTitle.ts";
import { PoolCard } from "./PoolCard.tsx";
import { RunQueue } from "./RunQueue.tsx";

export function PoolsPage() {
  useTitle("Pools and queues");
  const resource = useResource<Pool[]>("/pools");
  return (
    <>
      <h1>Pools and queues</h1>
      <RunQueue />
      <Loaded resource={resource}>
        {(pools) =>
          pools.length === 0 ? (
            <p class="card empty">
              The project has no pools. Declare them with <code>project(pools = …)</code> in project.star.
            </p>
          ) : (
            pools.map((pool) => <PoolCard key={`${pool.name} ${pool.key}`} pool={pool} />)
          )
        }
      </Loaded>
    </>
  );
}
